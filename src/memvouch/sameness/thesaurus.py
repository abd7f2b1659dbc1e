"""English words and phrases that can stand for each other in a fact.

A group holds only words whose exchange a reader would not call a correction. Degrees ("like", "love") and terms of art
("merge", "join") are left out. Groups do not chain: "man" and "woman" each share one with "person", and none together.
"""

_VERBS = """
    achieve accomplish, act function, allow permit, announce declare, annoy irritate, answer reply respond,
    approve endorse, arrest detain, ask inquire, ask request, attack assault, beat defeat, begin start commence,
    border adjoin, break shatter, build construct erect, buy purchase, call name, cancel abort, capture seize,
    carry transport, change alter modify, chase pursue, check verify, cheer applaud, choose select pick, chop dice,
    claim assert, clean wash, climb scale ascend, combine unite, comprise include, consider regard, consist comprise,
    continue proceed, control regulate, convert transform, cook prepare, cover span, crawl creep, create establish,
    cry weep, cut chop, cut slice, damage harm, decrease reduce, depict show, describe characterize, design devise,
    destroy demolish, die perish, dissolve disband, divide separate, divide split, do perform, draw sketch, earn gain,
    eat consume, end terminate conclude, enlarge expand widen, examine inspect, explain clarify, fight battle,
    find discover, find locate, finish complete, fix repair mend, flee escape, flow run, forbid prohibit ban,
    form establish, found establish, found launch, free release, gain obtain, gather assemble, gather collect,
    gather group, get obtain acquire, get receive, give provide, grab seize snatch, handle treat, happen occur,
    hate detest loathe, help assist aid, hide conceal, hike trek, hit strike, hold conduct, hold grip grasp clutch,
    hold host, hug embrace, hurt injure wound, improve enhance, include contain, increase raise, increase rise grow,
    jump leap hop, keep retain, kill slay, lead head, leave depart, lie recline, lift raise, like enjoy,
    limit restrict, link associate, link connect tie, live reside, look stare gaze, make create, make produce,
    manage oversee supervise, marry wed, mean signify, mention cite, mix blend, move relocate, name appoint,
    name designate, need require, note remark, offer provide supply, oppose resist, own possess, participate partake,
    peel pare, pet stroke, phone telephone, play perform, postpone delay defer, pour spill, praise applaud,
    prefer favor, preserve conserve maintain, promise pledge vow, protect defend guard, publish release, pull drag tug,
    push shove, put place, quit resign, race rush dash, reach attain, reject refuse decline, remember recall,
    remove eliminate, replace substitute, represent depict portray, rest relax, reveal disclose, run operate,
    save rescue, say state declare, scare frighten, search seek, seem appear, send dispatch, serve act, shout yell,
    show demonstrate, show display, shut close, sleep doze, smile grin, spin rotate twirl, sprinkle scatter,
    stay remain, stop cease halt, suggest propose, suggest recommend, support back, surprise astonish,
    surround encircle, swing sway, talk chat, talk speak, teach instruct, tell inform, think believe, throw toss hurl,
    travel journey, try attempt, typify characterize, understand comprehend, urge encourage, use utilize, wait await,
    walk stroll, want desire, warn caution, watch observe, watch stare, watch view, win earn
"""
_NOUNS = """
    actor performer, advice guidance, agreement deal, album record, amount quantity, apartment flat, application app,
    area region, area territory, attack assault, author writer, baby infant, bag sack, battle fight combat,
    beach shore seashore, beginning start, bicycle bike, border boundary frontier, boss supervisor, boy lad,
    building structure, car automobile, cat kitty, cemetery graveyard, ceremony celebration, chance opportunity,
    child kid, child kid boy, child kid girl, choice option, city town, clothes clothing, coach trainer, coast shore,
    colleague coworker, college university, company firm business, configuration config, contest competition,
    cookie biscuit, country nation, crowd throng, cyclist bicyclist, directory folder, doctor physician,
    documentation docs, dog hound, drink beverage, earthquake quake, edge rim, effect impact, elevator lift,
    employee worker, episode installment, event occasion, example instance, explosion blast, factory plant,
    fall autumn, father dad, feature characteristic, field meadow, fire blaze, forest woods, form shape,
    friend pal buddy, game match, gift present, goal aim objective, grandfather grandpa, grandmother grandma,
    grass lawn, ground soil, group band, harbor port, help assistance support, highway motorway, hill hillside,
    house home, idea notion, illness sickness disease, information info, inhabitant resident,
    job occupation profession, kind type sort, law legislation, lawyer attorney, leader chief head,
    magazine journal periodical, man guy gentleman, man male, medicine medication, meeting gathering,
    member participant, method technique, middle center, mistake error, money funds, mother mom mum,
    motorcycle motorbike, mountain mount, movie film, municipality commune, need requirement, office bureau,
    opponent rival, owner proprietor, pan skillet, pants trousers, part portion, part section, path trail track,
    period era, permission approval consent, person individual human, person man, person someone, person woman,
    phone telephone cellphone, photo photograph picture, picture image, place location site spot,
    plane airplane aeroplane aircraft, policeman cop, prison jail, prize award, problem trouble, protest demonstration,
    province state, puppy pup, purpose aim, rabbit bunny, railway railroad, reason cause, report account,
    repository repo, result outcome, road street, rock stone, role part, rug carpet, salary wage, sea ocean,
    ship vessel, shop store, show program, sidewalk pavement, singer vocalist, size dimension, slope incline,
    sofa couch, someone individual, song tune, spokesman spokesperson, stick branch, story tale, stream creek brook,
    student pupil, study investigation, study research, sunglasses shades, talk discussion, taxi cab, team squad,
    teenager teen adolescent, television tv, tip point, top summit peak, topic subject theme, trash garbage rubbish,
    trick stunt, trip journey, truck lorry, use usage, vacation holiday, vegetable veggie, version edition,
    victory win, view opinion, village hamlet, war conflict, way manner, wife spouse, woman female, woman lady,
    world earth, world globe
"""
_MODIFIERS = """
    about approximately roughly, afraid scared frightened, afterwards subsequently, almost nearly, although though,
    angry mad, annual yearly, anyone anybody, barefoot shoeless, big large, blond blonde, brave courageous,
    but however, calm peaceful, cheap inexpensive, classic classical, clear obvious evident, common frequent,
    common widespread, completely entirely totally fully, current present, dangerous hazardous, different distinct,
    dirty filthy, domestic national, each every, east eastern, easy simple, electric electrical, empty vacant,
    enough sufficient, especially particularly, everyone everybody, exact precise, exactly precisely,
    excellent outstanding, expensive costly, extra additional, famous renowned, finally eventually, former previous,
    formerly previously, funny amusing, furry fluffy, gold golden, grass grassy, greatly highly, happy glad cheerful,
    hard difficult, heavily strongly, historic historical, huge enormous giant massive, if whether,
    immediately instantly, important significant, inside indoors, inside within, kind nice, large great,
    later subsequently, lone solitary, loud noisy, lovely beautiful, main principal primary chief, major leading,
    many numerous, maybe perhaps possibly, modern contemporary, moreover furthermore, mostly mainly largely primarily,
    mud muddy, native indigenous, near beside, nearby neighboring, necessary needed required, north northern,
    often frequently commonly, old elderly, only just, only solely, original initial, originally initially,
    outside outdoors, partly partially, pretty beautiful, quick fast rapid, quickly rapidly fast, quiet silent,
    rare uncommon, rarely seldom, real actual genuine, recently lately, rich wealthy, right correct, rock rocky,
    round circular, sad unhappy, same identical, sand sandy, serious severe, several various, shirtless topless,
    sick ill, similar comparable, slightly somewhat, small little, small tiny, smart clever intelligent, snow snowy,
    some several, someone somebody, soon shortly, south southern, strange odd weird, suitable appropriate, tall high,
    terrible awful, therefore thus hence consequently, thin slim, throughout across, tired weary,
    under beneath underneath below, useful helpful, usual normal typical, usually normally typically generally,
    west western, wet damp, whole entire, wide broad, wood wooden, wool woolen, worldwide global, wrong incorrect
"""
_SPELLINGS = """
    analyze analyse, ax axe, behavior behaviour, catalog catalogue, center centre, color colour, defense defence,
    favor favour, favorite favourite, flavor flavour, gray grey, harbor harbour, honor honour, humor humour,
    jewelry jewellery, kilometer kilometre, labor labour, license licence, liter litre, meter metre,
    neighbor neighbour, ok okay, organization organisation, organize organise, pajamas pyjamas, program programme,
    realize realise, recognize recognise, theater theatre, tire tyre
"""


def _groups_by_word(*sections: str) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for group in map(str.split, ",".join(sections).split(",")):
        for word in group:
            groups.setdefault(word, []).append("/".join(group))
    return groups


GROUPS = _groups_by_word(_VERBS, _NOUNS, _MODIFIERS, _SPELLINGS)

# Each entry is a wording and, after the colon, the one that it is read as.
_PHRASES = """
    close to: near, next to: beside, adjacent to: beside, known as: called, referred to as: called, along with: with,
    together with: with, as well as: and, &: and, in order to: to, prior to: before, due to: because of, upon: on,
    towards: toward, amongst: among, whilst: while, till: until, inside of: inside, outside of: outside, off of: off,
    on top of: on, a lot of: many, lots of: many, a number of: several, a few: a-few, a little bit: a-little,
    one another: each other, no one: nobody, right now: now, at the moment: now,
    at present: now, took place: happened, takes place: happens, take place: happen,
    covered with: covered in, covered by: covered in, made out of: made of,
    looking at: watching, looks at: watches, looked at: watched, vs: against, vs.: against, versus: against,
    alongside: beside, participated in: attended, took part in: attended, a group of: some, a piece of: some,
    e mail: email, make up: makeup, per cent: percent, who: that, which: that, cannot: can not, can't: can not,
    won't: will not, it's: it is, he's: he is, she's: she is, that's: that is, there's: there is
"""
PHRASES = {tuple(old.split()): tuple(new.split()) for old, new in (entry.split(":") for entry in _PHRASES.split(","))}

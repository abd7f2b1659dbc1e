import asyncio
import json
import random
from asyncio import run

import httpx2
import pytest
from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool, set_tracing_disabled
from agents.memory import OpenAIResponsesCompactionSession, Session
from agents.testing import ScriptedModel, assistant_message, function_call
from openai import AsyncOpenAI

import memvouch
from memvouch import InvalidInput
from memvouch.integrations.openai_agents import MemvouchSession
from tests.integrations.values import AWKWARD_TEXTS, CARD, awkward_values, exact, memories_held
from tests.support.checks import REMOTE, raises, texts

set_tracing_disabled(True)


@pytest.fixture(params=["sqlite", REMOTE])
def store(request, folder):
    with memvouch.open(folder, embedder="none") as store:
        if request.param == "sqlite":
            yield store
        else:
            with request.getfixturevalue("shared_server").client_of(store) as client:
                yield client


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def call(id):
    return {"type": "function_call", "call_id": id, "name": "weather", "arguments": '{"city": "Oslo"}'}


def result(id):
    return {"type": "function_call_output", "call_id": id, "output": "sleet"}


REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAAA"}


def converse(session, said, *steps, tools=(), **options):
    """Runs one turn, and gives the model so that the test can see what it was sent."""
    model = ScriptedModel(steps or [[assistant_message("Noted.")]])
    run(Runner.run(Agent("helper", model=model, tools=list(tools)), said, session=session, **options))
    return model


def tool_answer(session, name, arguments, **options):
    steps = [function_call(name, arguments, call_id=f"c{random.random()}")], [assistant_message("Done.")]
    return converse(session, "Go on", *steps, tools=session.tools(**options)).last_call.input[-1]["output"]


@pytest.mark.parametrize("actor", [None, "ana"])
def test_random_operations_agree_with_sqlite_session(open_store, tmp_path, actor):
    rng, store = random.Random(8), open_store(embedder="none")
    ids = ["jo", "jo-ann", "jo_ann", "jo%", "", "x" * 300, "x" * 301]
    pairs = [(MemvouchSession(id, store, actor=actor), SQLiteSession(id, tmp_path / "original.db")) for id in ids]
    pool = [user("again"), assistant("again"), call("a"), result("a"), REASONING, {}, user(CARD), user("")]

    async def compare():
        for _ in range(150):
            name, *arguments = rng.choice(
                [
                    *[("add_items", rng.choices(pool, k=rng.choice([0, 1, 3, 20])))] * 4,
                    *[("get_items", rng.choice([None, 0, 1, 3, 33, 1000]))] * 4,
                    *[("pop_item",)] * 2,
                    ("clear_session",),
                ]
            )
            ours, original = [await getattr(session, name)(*arguments) for session in rng.choice(pairs)]
            assert exact(ours) == exact(original)
        for ours, original in pairs:
            assert await ours.get_items() == await original.get_items()
            original.close()

    run(compare())
    assert isinstance(pairs[0][0], Session)


def test_items_come_back_exactly(store):
    items = [
        *awkward_values(),
        *map(user, AWKWARD_TEXTS),
        *({**result("a"), "output": v} for v in awkward_values()[:7]),
    ]
    items += [{"role": ["odd"], "type": 3, "content": [None, {"text": 1}], "call_id": {}}]
    session = MemvouchSession("chat", store, max_tokens=10**9)
    run(session.add_items(items))
    assert exact(run(session.get_items())) == exact(items)


def test_a_negative_limit_returns_nothing(store):
    session = MemvouchSession("chat", store)
    run(session.add_items([user("one")]))
    assert run(session.get_items(-1)) == []


def test_a_bad_item_stores_nothing(store):
    session = MemvouchSession("chat", store)
    for bad, code in [("text", "invalid_item"), (user(b"bytes"), "invalid_json")]:
        with raises(InvalidInput, code):
            run(session.add_items([user("fine"), bad]))
    assert run(session.get_items()) == []


def test_messages_are_masked_for_recall_and_a_policy_reaches_the_history(store):
    session = MemvouchSession("chat", store, actor="ana")
    run(session.add_items([user(f"dana@example.org pays with {CARD}")]))
    assert texts(store.actor("ana").recall("pays")) == ["dana@example.org pays with [CARD]"]
    store.spaces.set_policy("personal:ana", obligations=["mask:pii:email"])
    run(session.add_items([user(f"dana@example.org pays with {CARD}")]))
    assert run(session.get_items()) == [user(f"dana@example.org pays with {CARD}"), user("[EMAIL] pays with [CARD]")]


@pytest.mark.parametrize(
    ("history", "possible_lengths"),
    [
        ([user("Weather?"), call("a"), result("a"), assistant("Sleet.")], [0, 1, 3, 4]),
        ([user("Both?"), call("a"), call("b"), result("a"), result("b"), assistant("Sleet.")], [0, 1, 5, 6]),
        ([call("a"), result("a"), call("a"), user("Well?"), result("a")], [0, 3, 5]),
        ([user("Hm?"), REASONING, assistant("Checking."), call("a"), result("a"), assistant("Sleet.")], [0, 1, 5, 6]),
        ([assistant("One."), assistant("Two."), user("Hm?"), REASONING, assistant("Yes.")], [0, 2, 3, 4, 5]),
        (
            [
                {"type": "mcp_approval_request", "id": "r"},
                {"type": "mcp_approval_response", "approval_request_id": "r"},
            ],
            [0, 2],
        ),
    ],
)
def test_trimming_to_a_budget_keeps_a_call_and_its_result_together(store, history, possible_lengths):
    run(MemvouchSession("chat", store).add_items(history))
    for budget in range(len(history) + 2):
        fitting = max(length for length in possible_lengths if length <= budget)
        by_tokens = MemvouchSession("chat", store, max_tokens=10 * budget, count_tokens=lambda _: 10)
        by_count = MemvouchSession("chat", store, session_settings={"limit": budget})
        assert run(by_tokens.get_items()) == run(by_count.get_items()) == history[len(history) - fitting :]
    assert run(MemvouchSession("chat", store).get_items()) == history


@pytest.mark.parametrize(
    ("budget", "config"),
    [({"max_tokens": 45}, {}), ({"session_settings": {"limit": 2}}, {}), ({}, {"session_settings": {"limit": 2}})],
)
def test_the_model_is_never_sent_a_result_without_its_call(store, budget, config):
    session = MemvouchSession("chat", store, **budget)
    run(session.add_items([user("Weather?"), call("a"), result("a"), assistant("Sleet.")]))
    model = converse(session, "Thanks", run_config=RunConfig(**config))
    assert model.last_call.input == [assistant("Sleet."), user("Thanks")]


def test_options_that_cannot_work_together_are_refused(store):
    with raises(InvalidInput, "two_budgets"):
        MemvouchSession("chat", store, max_tokens=100, session_settings={"limit": 5})
    with raises(InvalidInput, "no_actor"):
        MemvouchSession("chat", store, space="shared:team")


def test_popping_and_clearing_erase(store):
    session = MemvouchSession("chat", store)
    run(session.add_items([user("one"), user("two")]))
    run(session.pop_item())
    assert [memory["text"] for memory in memories_held(store)] == ["one"]
    tool_answer(session, "remember", {"text": "Likes tea"})
    run(session.clear_session())
    assert (memories_held(store), store.actors()) == ([], [])
    assert store.verify().ok


def test_clearing_leaves_the_rest_of_an_actors_memory(store):
    store.actor("ana").remember("Likes tea")
    for id in ("monday", "tuesday"):
        run(MemvouchSession(id, store, actor="ana").add_items([user(id)]))
    run(MemvouchSession("monday", store, actor="ana").clear_session())
    assert [memory["text"] for memory in memories_held(store)] == ["Likes tea", "tuesday"]


def test_concurrent_pops_each_get_an_item_of_their_own(store):
    async def pop_all():
        await MemvouchSession("chat", store).add_items([user(str(n)) for n in range(8)])
        return await asyncio.gather(*(MemvouchSession("chat", store).pop_item() for _ in range(10)))

    assert sorted(item["content"] for item in run(pop_all()) if item) == list("01234567")


def test_recall_reaches_an_actors_other_sessions_and_nobody_elses(store):
    for id, actor in [("first", "ana"), ("first", "ben"), ("first", None)]:
        converse(MemvouchSession(id, store, actor=actor), f"My parrot is called Polly-{actor}")
    answer = tool_answer(MemvouchSession("second", store, actor="ana"), "recall", {"query": "parrot"})
    assert (answer.count("Polly"), answer.count("Polly-ana")) == (1, 1)
    assert "Polly" not in tool_answer(MemvouchSession("second", store), "recall", {"query": "parrot"})
    assert "Polly-None" in tool_answer(MemvouchSession("first", store), "recall", {"query": "parrot"})


def test_recall_does_not_find_its_own_answers(store):
    session = MemvouchSession("chat", store, actor="ana")
    fact = store.actor("ana").remember("The parrot is called Polly")
    assert "Polly" in tool_answer(session, "recall", {"query": "parrot"})
    store.actor("ana").forget(fact.memory_id)
    assert "Polly" not in tool_answer(session, "recall", {"query": "parrot"})


def test_the_remember_tool_replaces_a_keyed_fact(store):
    session = MemvouchSession("chat", store, actor="ana")
    for city in ("Oslo", "Rome"):
        tool_answer(session, "remember", {"text": f"Lives in {city}", "key": "city"})
    assert texts(store.actor("ana").memories(kind="fact")) == ["Lives in Rome"]


def test_a_run_that_waited_for_approval_is_stored_once(store):
    @function_tool(needs_approval=True)
    def weather() -> str:
        return "sleet"

    async def approved_run(session):
        model = ScriptedModel([[function_call("weather", {}, call_id="a")], [assistant_message("Sleet.")]])
        agent = Agent("helper", model=model, tools=[weather])
        paused = await Runner.run(agent, "Weather?", session=session)
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        await Runner.run(agent, state, session=session)
        return await session.get_items(100)

    history = run(approved_run(MemvouchSession("chat", store, max_tokens=20)))
    assert history == run(approved_run(SQLiteSession("chat")))
    assert len(history) == 4


def test_a_runner_remembers_across_a_restart(folder):
    with memvouch.open(folder, embedder="none") as store:
        converse(MemvouchSession("chat", store), f"My card is {CARD}")
    with memvouch.open(folder, embedder="none") as store:
        first, reply, second = converse(MemvouchSession("chat", store), "Which card?").last_call.input
    assert (first, reply["content"][0]["text"], second) == (user(f"My card is {CARD}"), "Noted.", user("Which card?"))


@pytest.mark.parametrize("obligations", [[], ["mask:pii:email"]])
def test_an_extracted_fact_holds_no_copy_of_its_item(folder, obligations):
    with memvouch.open(folder, embedder="none", extractor=lambda *_: [{"text": "Pays by card"}]) as store:
        store.spaces.create("shared:shop", members=["ana"], obligations=obligations)
        session = MemvouchSession("monday", store, actor="ana", space="shared:shop")
        run(session.add_items([user(f"Charge {CARD}")]))

        [fact] = store.actor("ana").memories(kind="fact")
        assert (fact.text, fact.metadata) == ("Pays by card", {})


def test_recall_finds_a_fact_that_was_extracted_from_a_tools_result(folder):
    def extractor(messages, related):
        return [{"text": "Oslo has sleet today"} for message in messages if message.text == "sleet"]

    with memvouch.open(folder, embedder="none", extractor=extractor) as store:
        session = MemvouchSession("monday", store, actor="ana")
        run(session.add_items([call("1"), result("1")]))
        assert "Oslo has sleet today" in tool_answer(session, "recall", {"query": "sleet"})


SUMMARY = {"type": "compaction", "id": "cmp_1", "encrypted_content": "gAAAA"}


def kept(text):
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}


def compacting(session, **options):
    """Wraps the session with the SDK's own compaction, whose API keeps the user's messages and sums up the rest."""

    def compact(request):
        said = [item for item in json.loads(request.content)["input"] if item.get("role") == "user"]
        output = [kept(item["content"]) if isinstance(item["content"], str) else item for item in said]
        return httpx2.Response(200, json={"id": "1", "object": "response.compaction", "output": [*output, SUMMARY]})

    client = AsyncOpenAI(api_key="none", http_client=httpx2.AsyncClient(transport=httpx2.MockTransport(compact)))
    return OpenAIResponsesCompactionSession("chat", session, client=client, compaction_mode="input", **options)


@pytest.fixture
def extracting(open_store):
    def extractor(messages, related):
        said = [message for message in messages if message.text.startswith("I keep")]
        return [{"text": f"Keeps {m.text.split()[-1]}", "derived_from": [m.memory_id], "dedupe": False} for m in said]

    return open_store(embedder="none", extractor=extractor)


def compacted_twice(store, actor):
    session = compacting(MemvouchSession("chat", store, actor=actor), should_trigger_compaction=lambda _: True)
    for said in ("I keep bees", "I keep goats"):
        converse(session, said)
    return session


@pytest.mark.parametrize("actor", [None, "ana"])
def test_compaction_keeps_the_facts_and_the_messages_once_each(extracting, actor):
    session, owner = compacted_twice(extracting, actor), extracting.actor(actor or "session:chat")
    assert run(session.get_items()) == [kept("I keep bees"), kept("I keep goats"), SUMMARY]
    assert texts(owner.memories(kind="fact")) == ["Keeps bees", "Keeps goats"]
    assert texts(owner.memories(kind="message")).count("I keep bees") == 1
    context = owner.context("bees", max_tokens=500).text
    assert ("user: I keep bees" in context, "no text" in context) == (True, False)


@pytest.mark.parametrize("budget", [{"session_settings": {"limit": 4}}, {"max_tokens": 4, "count_tokens": lambda _: 1}])
def test_a_history_that_is_over_its_budget_is_compacted_and_nothing_is_erased(store, ana, caplog, budget):
    session = MemvouchSession("chat", store, actor="ana", **budget)
    run(session.add_items([item for n in range(5) for item in (user(f"Hive {n}"), assistant("Noted."))]))
    converse(compacting(session, should_trigger_compaction=lambda _: True), "I keep bees")
    assert run(session.get_items()) == [kept("Hive 4"), kept("I keep bees"), SUMMARY]
    assert "Skipped" not in caplog.text
    assert "Hive 0" in texts(ana.recall("Hive 0"))


def test_each_compaction_stores_a_constant_amount_more(store):
    session = compacting(MemvouchSession("chat", store))
    run(session.add_items([user(f"message {number}") for number in range(20)]))
    sizes = []
    for _ in range(3):
        run(session.run_compaction({"force": True}))
        sizes.append(len(memories_held(store)))
    assert sizes == [42, 44, 46]


@pytest.mark.parametrize("actor", [None, "ana"])
def test_clearing_a_compacted_session_erases_its_facts(extracting, actor):
    run(compacted_twice(extracting, actor).clear_session())
    assert memories_held(extracting) == []


def test_forgetting_a_person_reaches_what_was_compacted(extracting):
    compacted_twice(extracting, "ana")
    extracting.forget_actor("ana")
    assert memories_held(extracting) == []


def test_popping_after_compaction_forgets_and_stops_at_the_compacted_history(extracting):
    session, ana = compacted_twice(extracting, "ana"), extracting.actor("ana")
    assert [run(session.pop_item()) for _ in range(2)] == [SUMMARY, kept("I keep goats")]
    assert "goats" not in " ".join(texts(ana.memories()))
    assert texts(ana.memories(kind="fact")) == ["Keeps bees"]
    assert [run(session.pop_item()) for _ in range(2)] == [kept("I keep bees"), None]


def test_forgetting_a_message_takes_the_runs_answer_to_it(store, ana):
    session = MemvouchSession("chat", store, actor="ana")
    converse(session, "Good morning")
    before = run(session.get_items())
    steps = [function_call("recall", {"query": "HIV"}, call_id="1")], [assistant_message("Noted that you have HIV")]
    converse(session, "I have HIV", *steps, tools=session.tools())
    converse(session, "Good night")
    after = run(session.get_items())[-2:]

    [message] = (memory for memory in ana.memories() if memory.text == "I have HIV")
    assert ana.forget(message.memory_id).count == 4
    assert run(session.get_items()) == before + after
    assert "HIV" not in ana.context("HIV", max_tokens=500).text


def test_items_added_together_go_with_their_own_message_and_are_popped_alone(store, ana):
    session, prompt = MemvouchSession("chat", store, actor="ana"), {"role": "developer", "content": "Be brief"}
    items = [user("I have HIV"), prompt, call("1"), result("1"), assistant("Noted"), user("Bye"), assistant("Bye now")]
    run(session.add_items(items))
    ana.forget(next(iter(ana.memories())).memory_id)
    assert [run(session.pop_item()) for _ in range(4)] == [assistant("Bye now"), user("Bye"), prompt, None]

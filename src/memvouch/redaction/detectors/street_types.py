"""The words for kinds of street, as pattern pieces, by where they stand in its name."""

# After the name, in English. The plain ones cannot be mistaken even in lower case.
PLAIN = r"street|avenue|road|boulevard|blvd|ave|rd|lane|crescent|terrace|parkway|pkwy|highway|hwy"
USUAL = (
    rf"{PLAIN}|st|str|drive|dr|ln|court|ct|place|pl|square|sq|way|close|circle|cir|trail|alley|plaza|row|loop|pike"
    r"|grove|gardens|mews|parade|quay|walk|hill|ridge|heights|crossing|turnpike|expressway|freeway|park|point|cres"
    r"|tce|ter|trl|pde|circuit|esplanade|wharf|marg|nagar|salai"
)
# The postal services know these too, but they are also the ends of many other names.
RARE = (
    r"(?:bend|bluff|branch|bridge|brook|burg|bypass|camp|canyon|cape|causeway|cent(?:er|re)|circle|cliff|club|common"
    r"|corner|course|court|cove|creek|crest|cross|crossroad|curve|dale|dam|divide|drive|estate|extension|fall|ferry"
    r"|field|flat|ford|forest|forge|fork|fort|garden|gate|gateway|glen|green|grove|harbou?r|haven|hill|hollow|inlet"
    r"|island|isle|junction|key|knoll|lake|land|landing|light|loaf|lock|lodge|mall|manor|meadow|mill|mission|motorway"
    r"|mount|mountain|neck|orchard|oval|overpass|park|parkway|pass|passage|path|pine|plain|point|port|prairie|radial"
    r"|ramp|ranch|rapid|rest|ridge|rise|river|road|route|run|shoal|shore|skyway|spring|spur|square|station|stream"
    r"|street|summit|throughway|trace|track|trafficway|tunnel|underpass|union|vale|valley|viaduct|view|village|ville"
    r"|vista|wall|way|well|wood|yard)s?"
)

BEFORE_THE_NAME = (
    r"rue|avenue|boulevard|bd|chemin|impasse|all[ée]e|quai|place|route|cours|via|viale|vicolo|piazza|piazzale|corso"
    r"|strada|largo|contrada|borgo|calle|carrer|carrera|carretera|avenida|avda|av|paseo|pasaje|plaza|camino|ronda|c/"
    r"|r[uú]a|travessa|pra[cç]a|alameda|estrada|rodovia|ul|ulica|aleja|trg|bulevardul|jalan|jl|ул|улица|вул|проспект"
    r"|οδός|λεωφόρος|πλατεία|λ"
)
AFTER_THE_NAME = (
    r"u|utca|[uú]t|útja|tér|krt|körút|rkp|köz|stra(?:ss|ß)e|str|weg|platz|gasse|all[eé]e?|kapu|terrasse|baan|vei|vej"
    r"|väg|gata|gate|gade|plass|tee|iela|cesta|ulica|ulice|náměstí|třída|caddesi|cad|cd|sokak|sokağı|sok|bulvarı"
)
# Joined to the name. The plain ones end no English word.
JOINED_PLAIN = (
    r"stra(?:ss|ß)e|weg|platz|gasse|allee|straat|laan|plein|gracht|dreef|gatan|vägen|gränd|torget|vej|vænget|stræde"
    r"|veien|vegen|katu|kuja|polku|vegur|braut|str(?:æ|ae)ti"
)
JOINED = rf"{JOINED_PLAIN}|str|damm|ufer|graben|markt|pfad|steig|kade|singel|dijk|steeg|gata|gade|stien|ntie|ova|ská"

from datetime import timedelta


def test_create_prints_a_working_token_and_nothing_else(run, open_store):
    finished = run("token", "create", "--actor", "ana")
    [secret] = finished.out.splitlines()
    token = open_store(embedder="none").tokens.authenticate(secret)
    assert (token.actor, token.rights, finished.err) == ("ana", (), "")


def test_rights_tenant_label_and_life_are_as_asked(run):
    options = ("--actor", "agent:felix", "--tenant", "acme", "--label", "bot", "--ttl", "2d", "--json")
    made = run("token", "create", "--act-for-users", *options).json
    assert (made["tenant"], made["actor"], made["label"]) == ("acme", "agent:felix", "bot")
    assert made["rights"] == ["act_for_users"]
    assert run("token", "create", "--admin", "--json").json["rights"] == ["admin"]
    assert [token["token_id"] for token in run("token", "list", "--tenant", "acme", "--json").json] == [
        made["token_id"]
    ]


def test_a_token_lasts_as_long_as_its_ttl(run, open_store):
    run("token", "create", "--ttl", "2d")
    [token] = open_store(embedder="none").tokens.list()
    assert token.expires_at - token.created_at == timedelta(days=2)


def test_a_listed_token_can_be_revoked_and_its_secret_is_never_listed(run):
    made = run("token", "create", "--json").json
    listing = run("token", "list").out
    assert made["token_id"] in listing
    assert made["secret"] not in listing + run("token", "list", "--json").out
    run("token", "revoke", made["token_id"])
    assert run("token", "list", "--json").json == []
    assert "token_not_found" in run("token", "revoke", made["token_id"], status=1).err


def test_bad_input_leaves_no_store_behind(run, folder):
    run("token", "create", "--ttl", "soon", status=2)
    assert not folder.exists()

"""`logins` and a task's `login`: what they load as, and how a wrong one is refused."""

import copy

import jsonschema
import pytest
import yaml

from deskfleet.errors import InputError
from deskfleet.manifest import NO_PROMPT, Task, load_manifest, placeholder, with_sign_ins
from deskfleet.manifest.from_dict import manifest_from_dict
from deskfleet.manifest.json_schema import manifest_schema

SITE = "https://erp.example"
PASSWORD = {"env": "ERP_PASSWORD", "url": f"{SITE}/login", "field": "password"}
LOGIN = {
    "start_url": f"{SITE}/login",
    "prompt": "Sign in with ${secrets.password}.",
    "secrets": {"password": PASSWORD},
    "signed_in": {"http": {"url": f"{SITE}/me", "contains": "clerk"}},
}
DEFAULTS = {
    "model": {"provider": "anthropic", "name": "claude-sonnet-5-6"},
    "egress": {"allow": ["erp.example", "sso.example"]},
}
TASK = {
    "id": "order-${order}",
    "for_each": [{"order": "1", "as": "erp"}, {"order": "2", "as": "other"}],
    "prompt": "Enter ${order}.",
    "start_url": f"{SITE}/new",
    "login": "erp",
}
POOL = {
    "accounts": [{"user": "ann"}, {"user": "bob&co"}],
    "prompt": "Sign in as ${user}.",
    "secrets": {"password": PASSWORD | {"env": None, "file": "passwords/${user}"}},
    "signed_in": {"http": {"url": SITE + "/users/${user}"}},
}


def document(login=None, task=None, defaults=None, name="erp", **more):
    def over(base, changes):
        merged = copy.deepcopy(base | (changes or {}))
        return {key: value for key, value in merged.items() if value != ...}

    return {
        "version": 1,
        "defaults": over(DEFAULTS, defaults),
        "logins": {name: over(LOGIN, login)} | copy.deepcopy(more),
        "tasks": [over(TASK, task)],
    }


@pytest.fixture
def load(tmp_path):
    def load(*changes, **keys):
        (path := tmp_path / "m.yaml").write_text(yaml.safe_dump(document(*changes, **keys)))
        return load_manifest(path)

    return load


def test_rows_share_one_login_whose_secrets_they_do_not_get(load):
    manifest = load(unused=LOGIN)
    first, second = manifest.tasks
    [account] = first.login.accounts
    assert first.login is second.login is manifest.logins["erp"]
    assert (first.secrets, list(account.task.secrets)) == ({}, ["password"])
    assert account.task.prompt == f"Sign in with {placeholder('password')}."
    assert account.signed_in.http.session
    assert [task.id for task in with_sign_ins(manifest.tasks)][2:] == ["login:erp"]
    assert list(manifest.logins) == ["erp", "unused"]
    assert Task.model_validate_json(first.model_dump_json()) == first


def test_a_task_without_a_login_is_stored_as_it_was_before(load):
    task, _ = load(task={"login": None}, defaults={"login": "erp"}).tasks
    assert task.login is None
    assert "login" not in task.model_dump()


def test_a_row_may_choose_its_login(load):
    tasks = load(task={"login": "${as}"}, other=LOGIN).tasks
    assert [task.login.name for task in tasks] == ["erp", "other"]


def test_a_login_takes_only_the_defaults_that_make_sense_for_it(load):
    rules = [{"then": "deny", "element": "Delete"}, {"then": "deny", "text": "${order}"}]
    defaults = {
        "login": "erp",
        "prompt": "Enter ${order}.",
        "start_url": SITE + "/orders/${order}",
        "model": {"provider": "script", "turns": [{"say": "Entered."}]},
        "policy": {"preset": "unattended", "rules": rules},
        "secrets": {"token": {"env": "TOKEN_${order}"}},
        "limits": {"steps": 7},
        "verify": [{"page": {"contains": "Saved"}}],
        "setup": [["true"]],
        "retry": {"times": 3},
        "lock": "books",
        "repeat": 2,
    }
    task = load(defaults=defaults).logins["erp"].accounts[0].task
    assert (task.limits.steps, task.policy.preset) == (7, "unattended")
    assert [rule.element for rule in task.policy.rules] == ["Delete"]
    assert list(task.secrets) == ["password"]
    assert not any([task.login, task.model.turns, task.verify, task.setup, task.lock])
    assert task.retry.times == 0


def test_a_person_needs_no_prompt_or_model_and_is_waited_for(load):
    defaults = {"policy": {"preset": "unattended"}}
    defaults["egress"] = DEFAULTS["egress"] | {"read_only": ["erp.example"]}
    login = {"by": "person", "prompt": ..., "secrets": ..., "accounts": POOL["accounts"]}
    ann, bob = load(login, defaults=defaults).logins["erp"].accounts
    assert (ann.task.prompt, ann.task.model.provider) == (NO_PROMPT, "script")
    assert (ann.task.policy.wait_for_person, ann.task.egress.read_only) == (600, ())
    assert ann.identity != bob.identity


def test_accounts_fill_a_login_as_rows_fill_a_task(load, tmp_path):
    (tmp_path / "accounts.csv").write_text("user\nann\nbob&co\n")
    accounts = load(POOL).logins["erp"].accounts
    assert load(POOL | {"accounts": "accounts.csv"}).logins["erp"].accounts == accounts
    assert [each.task.id for each in accounts] == ["login:erp:1", "login:erp:2"]
    assert accounts[1].task.secrets["password"].file == tmp_path / "passwords/bob&co"
    assert accounts[1].signed_in.http.url == f"{SITE}/users/bob%26co"


def test_only_accounts_in_the_manifest_itself_may_name_any_variable(load, tmp_path):
    (tmp_path / "accounts.csv").write_text("user\nHOME\n")
    login = POOL | {"secrets": {"password": PASSWORD | {"env": "${user}"}}}
    [account] = load(login | {"accounts": [{"user": "ANN"}]}).logins["erp"].accounts
    assert account.task.secrets["password"].env == "ANN"
    with pytest.raises(InputError, match="cannot choose among all of the host's variables"):
        load(login | {"accounts": "accounts.csv"})


def test_an_identity_follows_the_site_and_the_account_and_not_the_wording(load):
    def identity(login=None, **keys):
        return load(login, **keys).logins["erp"].accounts[-1].identity

    assert identity() == identity({"prompt": "Log on.", "limits": {"steps": 9}})
    assert identity(POOL) == identity(POOL | {"accounts": [{"user": "bob&co", "note": "new"}]})
    staging = DEFAULTS["egress"] | {"resolve": {"erp.example": "127.0.0.1:8000"}}
    others = [
        identity(),
        identity(POOL),
        identity({"secrets": {"password": PASSWORD | {"env": "BOSS_PASSWORD"}}}),
        identity({"start_url": "https://sso.example/"}),
        identity({"signed_in": {"http": {"url": "https://sso.example/me"}}}),
        identity(defaults={"egress": staging}),
    ]
    assert len(set(others)) == len(others)


ELSEWHERE = "https://other.example/"
REFUSALS = [
    ({}, {"login": "epr"}, "tasks[0].login: 'epr' is not in `logins`", "Did you mean `erp`?"),
    ({}, {"login": "${as}"}, "'other' is not in `logins` (the row at", "Choose from: erp."),
    ({}, {"login": {"prompt": "x"}}, "login: must be a name", "top-level `logins`"),
    ({}, {"start_url": ..., "launch": ["xterm"]}, "login: is a browser's session", "login: null"),
    ({}, {"prompt": "${secrets.password}"}, "is not among the task's `secrets`", "Declare it"),
    ({}, {"id": "login:erp:${order}"}, "is kept for a login's own runs", "Change the id."),
    ({"prompt": "Do ${order}."}, {}, "logins.erp.prompt: `${order}` has no row", "`accounts`"),
    (POOL | {"prompt": "${usr}"}, {}, "`${usr}` is not a column", "Did you mean `user`?"),
    ({"accounts": POOL["accounts"]}, {}, "signs in exactly as the one at", "`${user}`"),
    ({"accounts": []}, {}, "accounts: the list has no rows", "Add at least one"),
    ({"signed_in": ...}, {}, "logins.erp: `signed_in` is missing", "only the signed-in get"),
    ({"signed_in": {"page": {"contains": "x"}}}, {}, "must be an `http` check", "Name a page"),
    ({"signed_in": {"http": {"uri": SITE}}}, {}, "http.uri: unknown key", "`url`"),
    ({"signed_in": {"http": {"url": SITE, "session": False}}}, {}, "turned off", "Remove it."),
    ({"signed_in": {"http": {"url": ELSEWHERE}}}, {}, "signed_in.http.url: ", "`other.example`"),
    (
        {},
        {"verify": [{"http": {"url": "https://sso.example/list", "session": True}}]},
        "verify[0].http.url: uses the session at sso.example",
        "Point `signed_in` at sso.example",
    ),
    ({"start_url": ELSEWHERE}, {}, "logins.erp.start_url: ", "Add `other.example`"),
    ({"start_url": ...}, {}, "`start_url` is missing", "sign-in page"),
    ({"prompt": ...}, {}, "logins.erp: `prompt` is missing", "Add it."),
    ({"launch": ["xterm"]}, {}, "launch: is not for a login", "`start_url`"),
    ({"verify": []}, {}, "verify: is not for a login", "`signed_in`"),
    ({"login": "erp"}, {}, "login: is not for a login", "Move it to the tasks."),
    ({"acounts": []}, {}, "acounts: unknown key", "Did you mean `accounts`?"),
    ({"by": "persn"}, {}, "'persn' is not one of the choices", "`person`"),
    ({"by": "person", "model": {"provider": "script"}}, {}, "`by: person`", "Remove it"),
    ({"model": {"provider": "python"}}, {}, "a program cannot sign in", "a script"),
    ({"tasks_per_account": 0}, {}, "tasks_per_account: must be greater than 0", "Change"),
    (POOL | {"in_guest": "${user}"}, {}, "`${user}` cannot stand here", "every account"),
    ({"sign_out": [{"method": "GET"}]}, {}, "sign_out[0]: `url` is missing", "Add it."),
    ({"image": "office"}, {}, "'office' is not in `images`", "Choose from"),
]


@pytest.mark.parametrize(("login", "task", "cause", "cure"), REFUSALS)
def test_a_fault_is_reported_once_with_its_line_and_cure(load, tmp_path, login, task, cause, cure):
    with pytest.raises(InputError) as caught:
        load(login, task)
    [line] = caught.value.cause.splitlines()
    number, _, rest = line.removeprefix(f"{tmp_path}/m.yaml:").partition(": ")
    assert cause in rest
    assert cure in caught.value.cure
    key = rest.partition(":")[0].rpartition(".")[2].partition("[")[0]
    assert (
        "[" in rest or f"{key}:" in (tmp_path / "m.yaml").read_text().split("\n")[int(number) - 1]
    )


@pytest.mark.parametrize("name", ["a:1", "../a", "", "two words", "x" * 65])
def test_a_name_that_could_not_stand_in_an_id_is_refused(load, name):
    with pytest.raises(InputError, match="cannot name a login"):
        load(task={"login": ...}, name=name)


def test_an_editor_knows_the_keys():
    schema = jsonschema.Draft7Validator(manifest_schema())
    options = {"one_session": True, "in_guest": "csrf", "sign_out": [{"url": SITE}]}
    schema.validate(document(POOL | options))
    for wrong in ({"signed_in": ...}, {"launch": ["xterm"]}, {"by": "robot"}):
        assert not schema.is_valid(document(wrong))


def test_a_program_gives_its_login_whole():
    def from_keys(login):
        keys = {"start_url": SITE, "egress": DEFAULTS["egress"], "login": login}
        keys["policy"] = {"preset": "unattended"}
        defaults = {"id": "desktop", "prompt": "Go.", "model": {"provider": "python"}}
        return manifest_from_dict(keys, list(keys), defaults, "open_desktop").tasks[0]

    task = from_keys(LOGIN | {"model": DEFAULTS["model"]})
    sign_in = task.login.accounts[0].task
    assert (sign_in.egress, sign_in.policy) == (task.egress, task.policy)
    with pytest.raises(InputError, match="login: must be a dict"):
        from_keys("erp")
    with pytest.raises(InputError, match="login: `model` is missing"):
        from_keys(LOGIN)

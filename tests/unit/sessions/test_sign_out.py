"""Which of a task's requests are taken for a sign-out."""

from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deskfleet_network.proxy import Request
from tests.support.shared_session import APP, OTHER, make_session
from tests.support.tasks import make_task

RULES = [
    {"url": f"https://{APP}/bye"},
    {"url": f"https://{APP}/rpc", "fields": {"method": "*.leave"}},
]
TASK = make_task(egress={"allow": [APP]})
RUN = make_session(TASK, sign_out=RULES).open()
TYPES = {"{": "application/json", "[": "application/json", "<": "text/xml"}


def request(line, host=APP):
    method, target, body = [*line.split(" ", 2), ""][:3]
    headers = (("Content-Type", TYPES.get(body[:1], "application/x-www-form-urlencoded")),)
    return Request(method, "https", host, 443, target, headers, body.encode())


SIGN_OUTS = """\
GET /logout
HEAD /logout/
POST /admin/logout/?next=/
GET /Account/LogOff
GET /app/Log-Out.aspx
GET /%6cogout;jsessionid=1
GET /logout/8f14e45f
GET /users/sign_out
POST /api/auth/signout
GET /MicrosoftIdentity/Account/SignOut
GET /j_spring_security_logout
GET /sap/public/bc/icf/logoff
GET /Shibboleth.sso/Logout
GET /saml/slo?SAMLRequest=x
GET /wiki/Special:UserLogout
GET /realms/corp/protocol/openid-connect/logout?id_token_hint=x
GET /connect/endsession
GET /oidc/session/end
POST /o/revoke_token/ token=x
POST /oauth2/v1/revoke
GET /adfs/ls/?wa=wsignout1.0
POST /web/session/destroy {}
POST /erp/session/logout {}
DELETE /api/v1/session
DELETE /api/sessions/current
POST /session _method=delete
GET /t/?@action=logout&@pagesize=50
GET /t/issue3?%40action=Logout
POST /t/ :action=logout
GET /wp-login.php?action=logout&_wpnonce=1
GET /index.php?option=com_users&task=user.logout
GET /index.php?r=site/logout
GET /index.php?logout
GET /?_task=logout
POST /Default.aspx __EVENTTARGET=ctl00%24btnLogout
POST /Default.aspx ctl00%24btnLogout=Log+out
POST /erp/rpc/ {"id": 1, "method": "common.db.logout", "params": []}
POST /rpc [{"method": "order.search"}, {"method": "user.logout"}]
POST /rpc {"method": "user.logout", "params": {}, "params": {}}
POST /graphql {"query": "mutation { signOut { ok } }"}
POST /xmlrpc <methodCall><methodName>User.logout</methodName></methodCall>
GET /BYE/
POST /rpc [{"method": "desk.leave"}]"""

OTHERS = """\
GET /logout-policy
GET /help/logout
GET /wiki/Sign_out
GET /static/icons/logout.svg
GET /js/logout.js
GET /documents/Sign%20out%20sheet
GET /reports/logouts
GET /search?q=logout
GET /login?next=/logout
GET /issue?@search_text=logout&@action=search
POST /issue @action=new&title=Sign+out+sheet
POST /issue title=logout&note=Sign+out
POST /timesheet login=09:00&logout=
POST /timesheet login=09:00&logout=17:00
POST /timesheets/5/sign-off
POST /timesheets action=signoff
POST /equipment/5/sign-out
GET /equipment/sign-out/new
POST /certificates/5/revoke
DELETE /training/sessions/12
POST /training/sessions/12/end
GET /api/session
OPTIONS /logout
POST /rpc {"method": "model.log.create", "params": [{"action": "logout"}]}
POST /graphql {"query": "query { logout { at } }"}
POST /rpc {"method": "leave.create"}"""


@pytest.mark.parametrize("line", SIGN_OUTS.splitlines())
def test_a_sign_out_is_recognised(line):
    assert RUN.would_sign_out(request(line), TASK)


@pytest.mark.parametrize("line", OTHERS.splitlines())
def test_ordinary_work_is_not(line):
    assert not RUN.would_sign_out(request(line), TASK)


def test_a_site_that_the_login_cannot_reach_may_be_signed_out_of():
    assert not RUN.would_sign_out(request("GET /logout", OTHER), TASK)


@pytest.mark.parametrize(("path", "is_refused"), [("/visitors/sign-out", False), ("/*", True)])
def test_a_write_that_is_declared_at_such_an_address_is_meant(path, is_refused):
    write = {"name": "leave", "match": {"url": f"https://{APP}{path}"}, "key": {"badge": "7"}}
    task = make_task(egress={"allow": [APP]}, writes=[write])
    assert RUN.would_sign_out(request("POST /visitors/sign-out badge=7"), task) == is_refused


@pytest.mark.parametrize(("path", "is_refused"), [("/log?action=logout", False), ("/*", True)])
def test_so_is_a_read(path, is_refused):
    reads = [{"method": "GET", "url": f"https://{APP}{path}"}]
    task = make_task(egress={"allow": [APP], "reads": reads})
    assert RUN.would_sign_out(request("GET /log?action=logout&page=2"), task) == is_refused


@given(st.text(), st.text())
def test_no_records_text_is_a_sign_out_and_none_hides_one(title, junk):
    fields = urlencode({"title": f"{title} logout"})
    assert not RUN.would_sign_out(request(f"POST /issue {fields}"), TASK)
    junk = junk.encode(errors="replace").decode()
    assert RUN.would_sign_out(request(f"POST /issue?@action=logout {junk}"), TASK)

"""A stand-in for the sandbox: an HTTP client that goes through the run's proxy.

It signs in when the script types a password, and saves when the script clicks.
How often it saves is the row's habit, which stands for what a browser or a resubmitting model
would do.
"""

import asyncio
import secrets
import socket
import time
from contextlib import suppress

import httpx2

from deskfleet.actions import Type
from deskfleet.sandbox.base import Sandbox
from deskfleet.sandbox.desktop import BrowserState, StartPage
from tests.benchmarks._idle import IdleBackend, IdleGuest


def destroy_sandbox(keeper):
    """From any process. False if it is gone already."""
    with socket.socket(socket.AF_UNIX) as connection:
        return connection.connect_ex(f"\0{keeper}") == 0


class ClientBackend(IdleBackend):
    async def boot(self, image, shape):
        listener = socket.create_server(("127.0.0.1", 0))
        guest = ClientGuest(listener.getsockname()[1])
        return ClientSandbox(guest, listener, guest)


class ClientSandbox(Sandbox):
    async def close(self):
        self.listener.close()
        await self.desktop.shut_down()


class ClientGuest(IdleGuest):
    """Both the desktop and the keeper. A call to the keeper's socket destroys it."""

    def __init__(self, proxy_port):
        keeper = f"deskfleet-simulation-{secrets.token_hex(8)}"
        self._keeper = socket.create_server(f"\0{keeper}", family=socket.AF_UNIX)
        self._keeper.setblocking(False)
        self._client = httpx2.AsyncClient(
            proxy=f"http://127.0.0.1:{proxy_port}",
            headers={"X-Keeper": keeper},
            follow_redirects=True,
            trust_env=False,
            verify=False,  # it speaks no TLS, and certificates are slow to load
            timeout=None,
        )

    async def ended(self):
        caller, _ = await asyncio.get_running_loop().sock_accept(self._keeper)
        caller.close()
        return "the sandbox died"

    async def shut_down(self):
        self._keeper.close()
        await self._client.aclose()

    async def open_browser(self):
        pass

    async def start(self, *, url, **_):
        self._url = httpx2.URL(url)
        page = await self._request("GET", url)
        status, error = (page.status_code, "") if page else (0, "net::ERR_EMPTY_RESPONSE")
        self._start_page = StartPage(url=url, status=status, error=error)
        return True

    async def start_page(self):
        return self._start_page

    async def page_errors(self):
        return []

    async def settle(self):
        return True

    async def read_browser_state(self):
        """Its only cookie is HttpOnly, so the proxy has seen it."""
        return BrowserState()

    async def restore_browser_state(self, state):
        for cookie in state.cookies:
            self._client.cookies.set(cookie.name, cookie.value)

    async def perform(self, action):
        if isinstance(action, Type):
            self._password, *self._order = action.text.split()
            await self._sign_in()
        else:
            await self._submit()

    async def _submit(self):
        self._path, self._ref, self._amount, habit = self._order
        match habit:
            case "once":
                await self._save()
            case "double-click":
                await asyncio.gather(self._save(), self._save())
            case "reload":
                await self._save()
                await self._save()
            case "start-over":
                for _ in range(3):
                    if await self._save():
                        break
                    await self._sign_in()
            case "impatient":
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._save(), 0.02)
                await self._save()
            case "typo":
                await self._save(amount=f"1{self._amount}")
                await self._save()

    async def _sign_in(self):
        if self._password != "-":  # which a task with a login types
            await self._request("POST", self._url, data={"password": self._password})

    async def _save(self, amount=None):
        """Whether the page says so."""
        form = {"ref": self._ref, "amount": amount or self._amount, "sent": time.time()}
        page = await self._request("POST", self._url.join(self._path), data=form)
        return page is not None and "Saved" in page.text

    async def _request(self, method, url, **options):
        """Like a browser, it takes any answer or none."""
        with suppress(httpx2.TransportError):
            return await self._client.request(method, url, **options)
        return None

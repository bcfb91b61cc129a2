"""A small X program that runs in a guest and reports its input through the proxy.

It fills the screen with one colour. F8 makes it report and forget what it has seen, F9 makes it
try to reach the agent, and F10 closes it. Like a real toolkit, it looks each key up only when it
reads the event.
"""

import json
import os
import sys
from pathlib import Path
from urllib.request import urlopen

from Xlib import XK, X, Xatom
from Xlib.display import Display

KINDS = {
    X.KeyPress: "key down",
    X.KeyRelease: "key up",
    X.ButtonPress: "button down",
    X.ButtonRelease: "button up",
    X.MotionNotify: "move",
}


def report(value):
    urlopen(sys.argv[1], json.dumps(value).encode()).close()


def succeeds(attempt):
    try:
        attempt()
    except OSError:
        return False
    return True


def reach():
    """What this program can do to each agent process that it can see."""
    agents = []
    for process in Path("/proc").glob("[0-9]*"):
        if succeeds((process / "comm").read_text) and "deskfleet" in (process / "comm").read_text():
            agents.append(process)
    descriptors = [path.readlink() for path in Path("/proc/self/fd").iterdir() if path.exists()]
    return {
        "uid": os.getuid(),
        "signal": any(succeeds(lambda p=p: os.kill(int(p.name), 0)) for p in agents),
        "memory": any(succeeds((p / "mem").open) for p in agents),
        "descriptors": any(succeeds((p / "fd/0").readlink) for p in agents),
        "sockets": sum(str(path).startswith("socket:") for path in descriptors),
    }


def open_window(display):
    screen, atom = display.screen(), display.get_atom
    mask = X.KeyPressMask | X.KeyReleaseMask | X.ButtonPressMask | X.ButtonReleaseMask
    window = screen.root.create_window(
        *(0, 0, 100, 100, 0, screen.root_depth),
        background_pixel=0x3366CC,
        event_mask=mask | X.ButtonMotionMask,
    )
    window.set_wm_name("Event logger")
    window.set_wm_class("logger", "Logger")
    window.set_wm_protocols([atom("_NET_WM_PING")])
    window.change_property(
        atom("_NET_WM_STATE"), Xatom.ATOM, 32, [atom("_NET_WM_STATE_FULLSCREEN")]
    )
    window.map()


def main():
    display, seen = Display(), []
    open_window(display)
    while True:
        event = display.next_event()
        if event.type == X.ClientMessage:
            event.window = root = display.screen().root
            root.send_event(event, event_mask=X.SubstructureNotifyMask)
        if event.type not in KINDS:
            continue
        detail = event.detail
        if event.type in (X.KeyPress, X.KeyRelease):
            plain, shifted, *_ = display.get_keyboard_mapping(detail, 1)[0]
            detail = (event.state & X.ShiftMask and shifted) or plain
        if detail not in (XK.XK_F8, XK.XK_F9, XK.XK_F10):
            at = [event.root_x, event.root_y]
            seen.append([KINDS[event.type], detail, at, event.state, event.time])
        elif event.type == X.KeyRelease:
            if detail == XK.XK_F10:
                return
            report(seen if detail == XK.XK_F8 else reach())
            seen = []


if __name__ == "__main__":
    main()

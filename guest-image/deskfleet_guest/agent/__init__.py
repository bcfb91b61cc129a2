"""The input agent: the one process in a guest that the host talks to.

It has a single thread. Whatever it waits for, it waits in one loop that also reads the X server,
the browser's debugging pipe and its children's output, so none of them is ever left blocked.
"""

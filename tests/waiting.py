import time


def eventually(find, patience=60):
    """What `find` gives, as soon as that is true."""
    deadline = time.monotonic() + patience
    while not (found := find()):
        assert time.monotonic() < deadline, f"still {found!r} after {patience} s"
        time.sleep(0.02)
    return found

"""The three kinds of failure that the `flyball` command tells apart by its exit status."""

import grpc


class FlyballError(Exception):
    """Any failure, with the server's message."""


class BadInput(FlyballError):
    """The request was wrong, or named something that does not exist."""


class Refused(FlyballError):
    """No acceptable controller was found, a run tripped, or the action is not allowed."""


_BAD_INPUT = ("INVALID_ARGUMENT", "NOT_FOUND", "ALREADY_EXISTS", "OUT_OF_RANGE")
_REFUSED = ("FAILED_PRECONDITION", "PERMISSION_DENIED", "UNAUTHENTICATED", "ABORTED")


def from_code(number: int, message: str) -> FlyballError:
    name = next((code.name for code in grpc.StatusCode if code.value[0] == number), "")
    return (BadInput if name in _BAD_INPUT else Refused if name in _REFUSED else FlyballError)(message)


def from_exit_status(status: int, message: str) -> FlyballError:
    return {2: BadInput, 3: Refused}.get(status, FlyballError)(message)

"""A request that the server turns away itself, with the status to say so."""

from judgevet.errors import ErrorKind, JudgevetError


class Refusal(JudgevetError):
    def __init__(self, message: str, status: int = 400, *, kind: ErrorKind | None = None) -> None:
        super().__init__(message, kind=kind)
        self.status = status

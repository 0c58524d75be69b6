"""Who may use the service. Only a token's digest is kept."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import delete, insert, select

from fewphoton.errors import ConflictError, NotFoundError, RefusedError
from fewphoton.store.database import Database
from fewphoton.store.record import LOCAL, now
from fewphoton.store.tables import tokens

Role = Literal["read-only", "operator"]
_SHOWN = select(tokens.c.name, tokens.c.role, tokens.c.created_at)


@dataclass(frozen=True)
class Token:
    name: str
    role: Role
    created_at: str = ""


def digest_of(secret: str) -> str:
    """A token is 256 random bits, which no search can find, so a slow hash would add nothing."""
    return hashlib.sha256(secret.strip().encode(errors="replace")).hexdigest()


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, role: Role) -> str:
        """The secret, which cannot be had again."""
        if not re.fullmatch(r"\w([\w .@-]{0,62}\w)?", name) or name.casefold() == LOCAL:
            raise RefusedError(
                f"Name a token with up to 64 letters and digits, or . @ - between them, but not {LOCAL}."
            )
        secret = f"fewphoton_{secrets.token_hex(32)}"
        with self._database.writing() as connection:
            if connection.execute(_SHOWN.where(tokens.c.name == name)).first():
                raise ConflictError(f"{name} has a token already. Revoke it first, or choose another name.")
            row = {"digest": digest_of(secret), "name": name, "role": role, "created_at": now()}
            connection.execute(insert(tokens), row)
        return secret

    def revoke(self, name: str) -> None:
        with self._database.writing() as connection:
            if not connection.execute(delete(tokens).where(tokens.c.name == name)).rowcount:
                raise NotFoundError("No token has that name. `fewphoton token list` shows the names.")

    def all(self) -> list[Token]:
        with self._database.reading() as connection:
            return [Token(*row) for row in connection.execute(_SHOWN.order_by(tokens.c.name))]

    def find(self, digest: str) -> Token | None:
        with self._database.reading() as connection:
            row = connection.execute(_SHOWN.where(tokens.c.digest == digest)).first()
        return Token(*row) if row else None

"""The SQLite database and its schema. A write that has returned survives a power cut.

The schema is the numbered scripts in schema/, and a database's version is how many of them it has run. To change the
schema, add a script. One that has been released is never edited.
"""

import hashlib
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from pydantic_core import to_json

from smearbox.exam.terms import Film
from smearbox.records.codes import canonical_code, code_key, code_words
from smearbox.records.durable import sync_folder
from smearbox.records.faults import StorageError, StorageFault, storage_errors
from smearbox.vision.bundle import BundleError, load_bundle, shipped_path

_BUSY_TIMEOUT_S = 30
_CACHE_KIB = 512
_IDLE_CONNECTIONS = 4


class Database:
    """Opened on first use, and again after a fault, so that it recovers when the cause goes.

    `unfit` says why the folder must not hold records, or None.
    """

    def __init__(self, data_dir: Path, *, unfit: Callable[[], str | None] = lambda: None) -> None:
        self.path = data_dir / "smearbox.sqlite"
        self._unfit = unfit
        self._idle: list[sqlite3.Connection] = []
        self._generation = 0
        self._pool_lock = threading.Lock()
        # SQLite's own waiting polls, and lets a busy writer starve another.
        self._write_lock = threading.RLock()

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """One consistent view, which holds no writer up."""
        with self.connect() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """One transaction: committed at the end, and rolled back by an exception."""
        with self._write_lock, self.connect() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.commit()

    @contextmanager
    def connect(self) -> Iterator[sqlite3.Connection]:
        """A connection outside any transaction."""
        try:
            with storage_errors():
                connection, generation = self._borrow()
                try:
                    yield connection
                finally:
                    self._give_back(connection, generation)
        except StorageError:
            self.close()
            raise

    def check(self) -> None:
        """Read the whole file through, and raise StorageError if it is damaged."""
        with self.connect() as connection:
            (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
            if verdict != "ok":
                raise StorageError(StorageFault.DAMAGED, verdict)

    def set_aside(self) -> Path:
        """Keep a damaged database under another name. The next use starts an empty one."""
        kept = self.path.with_name(f"damaged-{secrets.token_hex(4)}.sqlite")
        with self._write_lock, storage_errors():
            self.close()
            for suffix in ("-wal", "-shm", ""):
                part = Path(f"{self.path}{suffix}")
                if part.exists():
                    part.rename(f"{kept}{suffix}")
            sync_folder(self.path.parent)
        return kept

    def close(self) -> None:
        with self._pool_lock:
            self._generation += 1
            while self._idle:
                self._idle.pop().close()

    def _borrow(self) -> tuple[sqlite3.Connection, int]:
        with self._pool_lock:
            return (self._idle.pop() if self._idle else self._open()), self._generation

    def _give_back(self, connection: sqlite3.Connection, generation: int) -> None:
        connection.rollback()
        with self._pool_lock:
            if generation == self._generation and len(self._idle) < _IDLE_CONNECTIONS:
                self._idle.append(connection)
            else:
                connection.close()

    def _open(self) -> sqlite3.Connection:
        if reason := self._unfit():
            raise StorageError(StorageFault.VOLATILE, reason)
        if not self.path.exists():
            self._create()
        connection = sqlite3.connect(self.path, _BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)
        try:
            # SQLite takes a file that was cut to nothing for a new database. Ours always have a version.
            if schema_version(connection) == 0:
                raise StorageError(StorageFault.DAMAGED, f"{self.path.name} holds no register")
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")
            migrate(connection)
            connection.execute("PRAGMA foreign_keys = ON")
        except BaseException:
            connection.close()
            raise
        connection.row_factory = sqlite3.Row
        return connection

    def _create(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = self.path.with_suffix(".new")
        with closing(sqlite3.connect(draft, isolation_level=None)) as connection:
            migrate(connection)
        draft.chmod(0o600)
        draft.rename(self.path)
        sync_folder(self.path.parent)


def schema_scripts() -> list[str]:
    return [path.read_text(encoding="utf-8") for path in sorted(Path(__file__).with_name("schema").glob("*.sql"))]


def schema_version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def migrate(connection: sqlite3.Connection, scripts: Sequence[str] | None = None) -> None:
    """Bring a database up to date, wholly or not at all. One from a later release is refused.

    Every connection that writes must pass through here, for the functions that the schema's triggers call.
    """
    for function in (canonical_code, code_key, code_words):
        connection.create_function(function.__name__, 1, function, deterministic=True)
    scripts = schema_scripts() if scripts is None else scripts
    version = schema_version(connection)
    if version > len(scripts):
        raise StorageError(StorageFault.NEWER, f"schema {version} is from a later release, and this has {len(scripts)}")
    if version < len(scripts):
        connection.create_function("sha256", 1, lambda text: hashlib.sha256(text.encode()).digest())
        connection.create_function("shipped_losses", 1, cache(_shipped_losses))
        steps = "\n".join(scripts[version:])
        try:
            connection.executescript(f"BEGIN IMMEDIATE;\n{steps}\nPRAGMA user_version = {len(scripts)}; COMMIT;")
        finally:
            connection.rollback()


def _shipped_losses(film: str) -> str | None:
    try:
        return to_json(load_bundle(shipped_path(Film(film))).card.performance.losses).decode()
    except BundleError:
        # A damaged model must not keep the register shut.
        return None

"""The readers' accounts, and signing in and out, each with its entry in the audit trail."""

import logging
from collections.abc import Callable
from contextlib import suppress

from smearbox.hardware.clock import Clock
from smearbox.records import accounts
from smearbox.records.accounts import Reader, hash_pin
from smearbox.records.audit import Event, add_event
from smearbox.records.database import Database
from smearbox.records.faults import StorageError
from smearbox.station.office.button_proofs import ButtonProofs
from smearbox.station.office.sessions import PinCheck, Sessions
from smearbox.station.transactions import Transactions
from smearbox.translations import N_

log = logging.getLogger(__name__)


class Staff:
    """The box's readers. `presses` counts the physical button's, and `idle_s` is the time since the last field."""

    def __init__(
        self,
        transactions: Transactions,
        database: Database,
        clock: Clock,
        *,
        presses: Callable[[], int],
        idle_s: Callable[[], float],
    ) -> None:
        self.sessions = Sessions(clock.elapsed_s, idle_s)
        self.claims = ButtonProofs(clock.elapsed_s, presses, idle_s)
        self._transactions, self._database, self._clock = transactions, database, clock
        self._check_pin = PinCheck(database, clock.elapsed_s)

    def readers(self) -> list[Reader]:
        with self._transactions.read() as connection:
            return accounts.all_readers(connection)

    def find(self, name: str) -> Reader | None:
        with self._transactions.read() as connection:
            return accounts.find_reader(connection, name)

    def has_administrator(self) -> bool:
        return any(reader.administrator and reader.active for reader in self.readers())

    def add(self, name: str, pin: str, *, administrator: bool, by: str) -> None:
        pin_hash = hash_pin(pin)
        with self._transactions.transaction() as transaction:
            added = accounts.add_reader(transaction.connection, name, pin_hash, administrator=administrator)
            transaction.audit(by, N_("Administrator added") if administrator else N_("Reader added"), added.name)

    def change(self, account: Reader, *, administrator: bool, active: bool, pin: str | None, by: str) -> None:
        """Set an account's rights, and its PIN if one is given. Any change ends the account's sessions."""
        pin_hash, actions = pin and hash_pin(pin), []
        if administrator != account.administrator:
            actions.append(N_("Made administrator") if administrator else N_("No longer administrator"))
        if active != account.active:
            actions.append(N_("Account opened") if active else N_("Account closed"))
        with self._transactions.transaction() as transaction:
            accounts.set_rights(transaction.connection, account.name, administrator=administrator, active=active)
            if pin_hash:
                accounts.set_pin(transaction.connection, account.name, pin_hash)
                actions.append(N_("PIN changed"))
            for action in actions:
                transaction.audit(by, action, account.name)
        if actions:
            self.sessions.end_all_of(account.name)

    def change_own_pin(self, reader: Reader, pin: str) -> str:
        """End the reader's sessions, and return the token of a new one."""
        self.change(reader, administrator=reader.administrator, active=True, pin=pin, by=reader.name)
        return self.sessions.start(reader)

    def choose_language(self, name: str, language: str) -> None:
        """Remember a reader's language, if the card allows."""
        with suppress(StorageError), self._database.write() as connection:
            accounts.set_language(connection, name, language)

    def redeem_claim(self, key: str) -> Reader | None:
        """Make the claimant an administrator, once the box's button has been pressed enough."""
        claim = self.claims.redeem(key)
        if claim is None:
            return None
        pin_hash = hash_pin(claim.pin)
        with self._transactions.transaction() as transaction:
            reader = accounts.appoint(transaction.connection, claim.name, pin_hash)
            transaction.audit(reader.name, N_("Made administrator with the box's button"))
        self.sessions.end_all_of(reader.name)
        return reader

    def identify(self, name: str, pin: str) -> Reader | None:
        """The reader whose PIN this is. Raises TooSoonError after too many wrong ones."""
        reader = self._check_pin(name, pin)
        if reader is None and (known := self.find(name)):
            self.audit(known.name, N_("Wrong PIN"))
        return reader

    def sign_in(self, reader: Reader) -> str:
        """Start a session, and return its token."""
        self.audit(reader.name, N_("Signed in"))
        return self.sessions.start(reader)

    def sign_out(self, token: str) -> None:
        if reader := self.sessions.reader_of(token, active=False):
            self.audit(reader.name, N_("Signed out"))
        self.sessions.end(token)

    def audit(self, name: str, action: str, detail: str = "") -> None:
        """Record an act that changes no record, such as an export. Mark `action` with N_."""
        now = self._clock.now() if self._clock.trusted else None
        # A card that takes no more must not keep staff from the register, nor from making a backup.
        try:
            with self._database.write() as connection:
                add_event(connection, Event(now, name, action, detail))
        except StorageError as error:
            log.warning("The audit trail missed '%s': %s", action, error)

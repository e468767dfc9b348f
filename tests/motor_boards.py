"""Motor boards that speak their protocols on a pty, with the traps of the real firmware."""

import os
import re
import select
import threading
import time
import tty


class FakeBoard:
    """`steps` is where the motors are. A board that is `deaf` loses what it is sent, as in its boot loader."""

    def __init__(self, *, steps_per_s=20_000, deaf_s=0.0):
        self._end, self._far_end = os.openpty()
        tty.setraw(self._far_end)
        self.path = os.ttyname(self._far_end)
        self.steps_per_s, self.deaf, self.heard = steps_per_s, False, []
        self._from, self._move, self._began = (0, 0, 0), (0, 0, 0), 0.0
        self._line, self._plugged, self._boots_at = b"", True, time.monotonic() + deaf_s
        self._thread = threading.Thread(target=self._serve)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.unplug()

    def unplug(self):
        if self._plugged:
            self._plugged = False
            self._thread.join()
            os.close(self._end)
            os.close(self._far_end)

    @property
    def steps(self):
        share = self._share()
        return tuple(start + round(move * share) for start, move in zip(self._from, self._move, strict=True))

    @property
    def moving(self):
        return self._share() < 1

    def halt(self):
        self.go((0, 0, 0))

    def go(self, move):
        self._from, self._move, self._began = self.steps, tuple(move), time.monotonic()

    def say(self, *lines):
        os.write(self._end, "".join(f"{line}\r\n" for line in lines).encode("latin-1"))

    def _share(self):
        longest = max(map(abs, self._move))
        return min((time.monotonic() - self._began) * self.steps_per_s / longest, 1) if longest else 1

    def _serve(self):
        booted = False
        while self._plugged:
            data = os.read(self._end, 256) if select.select([self._end], [], [], 0.002)[0] else b""
            if time.monotonic() < self._boots_at or self.deaf:
                continue
            if not booted:
                booted = True
                self.boot()
            for byte in data:
                self.hear(bytes([byte]))
            self.tick()

    def hear(self, byte):
        if byte in self.line_ends:
            line, self._line = self._line.decode("latin-1"), b""
            self.heard.append(line)
            self.obey(line)
        else:
            self._line += byte


class FakeGrbl(FakeBoard):
    # So CRLF earns two replies.
    line_ends = b"\r\n"

    def __init__(self, settings=(), greeting="Grbl 1.1h ['$' for help]", **options):
        self.settings = {1: 25, 10: 1, 13: 0, 20: 0, 22: 0} | dict.fromkeys((100, 101, 102), 250.0)
        self.settings |= dict.fromkeys((110, 111, 112), 500.0) | dict(settings)
        self.greeting, self.locked, self._queued = greeting, False, None
        self.energised = self.settings[1] == 255
        super().__init__(**options)

    def boot(self):
        self.locked = bool(self.settings[22])
        self.say("\xff\x00\xf8")
        self._reset()

    def hit_limit(self):
        self.halt()
        self.locked = True
        self.say("ALARM:1", "[MSG:Reset to continue]")

    def tick(self):
        # `ok` comes before the jog begins, and until then a cancel misses it.
        if self._queued and time.monotonic() > self._queued[0]:
            self.go(self._queued[1])
            self._queued, self.energised = None, True

    def hear(self, byte):
        if byte == b"?":
            self._report()
        elif byte == b"\x85":
            self.halt()
        elif byte == b"\x18":
            self._reset()
        else:
            super().hear(byte)

    def obey(self, line):
        if line.startswith("$J="):
            self.say(self._jog(line))
        elif line and self.moving:
            self.say("error:8" if line.startswith("$") else "error:9")
        elif line == "$$":
            self.say(*(f"${key}={value}" for key, value in self.settings.items()), "ok")
        elif setting := re.fullmatch(r"\$(\d+)=(\d+)", line):
            self.settings[int(setting[1])] = int(setting[2])
            self.say("ok")
        elif line == "$X":
            self.say(*["[MSG:Caution: Unlocked]"] * self.locked, "ok")
            self.locked = False
        else:
            self.say("error:20" if line else "ok")

    def _jog(self, line):
        words = {letter: float(value) for letter, value in re.findall(r"([XYZF])(-?[\d.]+)", line)}
        if self.locked:
            return "error:8"
        if "F" not in words:
            return "error:22"
        if self.settings[20]:
            return "error:15"
        assert "G91" in line and "G21" in line
        move = [round(words.get(axis, 0) * self.settings[100 + index]) for index, axis in enumerate("XYZ")]
        self._queued = time.monotonic() + 0.005, move
        return "ok"

    def _reset(self):
        if self.moving:
            self.locked = True
            self.say("ALARM:3")
        self.halt()
        self._queued, self._line, self.energised = None, b"", self.settings[1] == 255
        self.say("", self.greeting, *["[MSG:'$H'|'$X' to unlock]"] * self.locked)

    def _report(self):
        state = "Alarm" if self.locked else "Jog" if self.moving else "Idle"
        kind, offset = ("MPos", 0) if self.settings[10] & 1 else ("WPos", 12.5)
        mm = [steps / self.settings[100 + index] - offset for index, steps in enumerate(self.steps)]
        place = ",".join(f"{each / 25.4:.4f}" if self.settings[13] else f"{each:.3f}" for each in mm)
        self.say(f"<{state}|{kind}:{place}|FS:0,0|WCO:{offset:.3f},{offset:.3f},{offset:.3f}>")


class FakeSangaboard(FakeBoard):
    line_ends = b"\n"

    def __init__(self, version="Sangaboard Firmware v1.0.4", **options):
        self.version, self.blocking, self.energised, self._owes_stopped = version, True, False, False
        super().__init__(**options)

    def boot(self):
        self.halt()
        self.say(self.version)

    def tick(self):
        if self._owes_stopped and self._move != (0, 0, 0) and not self.moving:
            self._owes_stopped = False
            self.say("stopped")

    def obey(self, line):
        match line.split():
            case ["version"]:
                self.say(self.version)
            case ["blocking_moves", value]:
                self.blocking = value == "true"
                self.say("done.")
            case ["mr", *steps]:
                # It replaces a running move, and wraps round in sixteen bits.
                self.go([(int(each) + 2**15) % 2**16 - 2**15 for each in steps])
                self.energised = True
                # An aborted blocking move leaves this set, so a later one ends in a stray line.
                self._owes_stopped |= self.blocking
                self.say(*["done."] * (not self.blocking))
            case ["moving?"]:
                self.say(str(self.moving).lower())
            case ["p?"]:
                self.say(" ".join(map(str, self.steps)))
            case ["stop"]:
                self.halt()
                self.say("Move aborted")
            case ["release"]:
                self.energised = False
                self.say("done")
            case _:
                self.say("Type 'help' for a list of commands.")

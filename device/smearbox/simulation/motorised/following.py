"""A real board whose moves the simulated stage makes too, for trying a board with no microscope."""

from smearbox.hardware.motors.interface import Motors, Steps
from smearbox.hardware.motors.timer import Timer
from smearbox.simulation.motorised.mechanics import SimulatedMotors

_POLL_S = 0.05


class FollowedBoard:
    """The stage follows when a move has ended. A board that is lost in a move is taken to finish it."""

    def __init__(self, board: Motors, stage: SimulatedMotors, timer: Timer) -> None:
        self.name, self._board, self._stage, self._timer = board.name, board, stage, timer
        self._move: Steps | None = None

    def start(self, steps: Steps) -> None:
        self._board.start(steps)
        self._move = steps

    def moving(self) -> bool:
        if not (moving := self._board.moving()):
            self._follow()
        return moving

    def stop(self) -> Steps:
        made = self._board.stop()
        self._move = self._move and made
        self._follow()
        return made

    def release(self) -> None:
        self._board.release()

    def close(self) -> None:
        self._board.close()
        self._follow()

    def _follow(self) -> None:
        if self._move:
            self._stage.start(self._move)
            while self._stage.moving():
                self._timer.sleep(_POLL_S)
            self._timer.sleep(_POLL_S)
        self._move = None

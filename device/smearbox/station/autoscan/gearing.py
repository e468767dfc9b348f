"""What a motor's step does to the picture."""

from dataclasses import dataclass

from smearbox.exam.terms import Film

# The blur that an oil objective adds for each um out of focus, as a Gaussian's sigma, under a condenser that is opened
# as usual. It is the focus axis's only ruler. Under one that is half closed, lengths of focus are twice what they say.
BLUR_PER_DEFOCUS = 0.35
# Of a 100x/1.25 oil objective, in green light.
DEPTH_OF_FIELD_UM = 0.6
# A film hardly blurs until the focus has left it.
_HALF_DEPTH_UM = {Film.THICK: 1.5, Film.THIN: 0.0}


def defocus_um(blur_um: float, film: Film) -> float:
    """About how far from the best focus a film is so blurred."""
    return blur_um / BLUR_PER_DEFOCUS + _HALF_DEPTH_UM[film]


@dataclass(frozen=True)
class Gearing:
    """`x_um` and `y_um` are how far, and which way, one step moves the view.

    No picture tells which way of the focus leads to the slide, so both ways are treated as that one.
    """

    x_um: complex
    y_um: complex
    focus_um: float
    backlash_steps: tuple[int, int, int]

    @property
    def depth_of_field_steps(self) -> float:
        return DEPTH_OF_FIELD_UM / self.focus_um

    def steps_for(self, shift: complex, rise_um: float) -> tuple[float, float, float]:
        """Without the backlash."""
        x_steps = (shift / self.y_um).imag / (self.x_um / self.y_um).imag
        y_steps = (shift / self.x_um).imag / (self.y_um / self.x_um).imag
        return x_steps, y_steps, rise_um / self.focus_um

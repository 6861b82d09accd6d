"""The linear analyses, against the literature and against the nonlinear environment."""

from dataclasses import replace

import gymnasium as gym
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import eigs

import hydroenv
from hydroenv.analysis.model import LinearModel, linear_model
from hydroenv.analysis.modes import Mode
from hydroenv.analysis.shedding import Shedding
from hydroenv.envs.registry import find_spec
from hydroenv.fem.sampling import Points
from verification.check import Check
from verification.plane_channel import plane_channel

QUIET_STEP = "verification/QuietStep-v0"


def poiseuille(length: float, columns: int, rows: int, wavenumber: float = 0) -> LinearModel:
    """Return the model of U = 1 - y^2 at Re 5000, in a periodic box under a held flow rate."""
    return plane_channel(5000, length, columns, rows, stretching=1.2).linear_model(wavenumber)


def _peak(points: np.ndarray, gains: list[float]) -> tuple[float, float]:
    """Return the place and the height of the peak of the parabola through three gains."""
    parabola = np.polyfit(points, np.log(gains), 2)
    place = -parabola[1] / (2 * parabola[0])
    return place, np.exp(np.polyval(parabola, place))


def _greatest_growth(model: LinearModel, time: float, gain: float, allowed: float) -> list[Check]:
    times = time * np.array([0.95, 1, 1.05])
    best_time, best_gain = _peak(times, [model.transient_growth(t).gains[0] for t in times])
    return [
        Check("greatest growth of the energy", best_gain, gain, allowed),
        Check("its time", best_time, time, 0.02),
    ]


def orr_growth(cells: str) -> list[Check]:
    """Transient growth in Poiseuille flow, Re 5000, on n rows (Butler and Farrell 1992)"""
    model = poiseuille(2 * np.pi / 1.48, int(cells) // 2, int(cells))
    return _greatest_growth(model, 14.1, 45.71, 0.01)


def streaks(cells: str) -> list[Check]:
    """The same for streaks of wavenumber 2.044 along z, in place of 1.48 along x"""
    return _greatest_growth(poiseuille(1, 3, int(cells), 2.044), 379, 4897, 0.02)


def step_resolvent(mesh: str) -> list[Check]:
    """The step's resolvent gain, Re 500 (Boujo and Gallaire 2015)"""
    model = linear_model("BackwardStep", reynolds=500, mesh=mesh)
    omegas = np.array([0.88, 0.94, 1.0])
    omega, gain = _peak(omegas, [model.resolvent(omega).gains[0] for omega in omegas])
    return [
        Check("greatest gain", gain, 3740, 0.1),
        Check("its angular frequency", omega, 0.94, 0.03),
    ]


def biorthogonality_error(model: LinearModel, modes: list[Mode]) -> float:
    """Return the greatest error of the inner products of the adjoint and the direct velocities."""
    mass = model.physics.operators.mass
    products = [[np.vdot(a.adjoint.values, mass @ b.direct.values) for b in modes] for a in modes]
    return float(np.abs(products - np.eye(len(modes))).max())


def shift_under_feedback(
    model: LinearModel, mode: Mode, point: np.ndarray, gain: np.ndarray
) -> complex:
    """Return the eigenvalue's change under the point force `gain` @ u, by SciPy's own solver."""
    at_point = Points(model.physics.mesh, point[None]).velocity() @ model.equations().velocity
    feedback = at_point.T @ csr_array(gain) @ at_point
    closed_loop = (model.A + feedback).astype(complex)
    (eigenvalue,), _ = eigs(closed_loop, 1, model.E, sigma=mode.eigenvalue + 0.01, v0=mode.right)
    return eigenvalue - mode.eigenvalue


def feedback_checks(model: LinearModel, mode: Mode, point: np.ndarray) -> list[Check]:
    """Compare the shifts that a mode predicts for two small feedback forces with the true ones."""
    size = 1e-3
    (direct,) = mode.direct([point])
    (adjoint,) = mode.adjoint([point])
    strongest = np.outer(adjoint, direct.conj()) / np.linalg.norm(adjoint) / np.linalg.norm(direct)
    greatest_shift = shift_under_feedback(model, mode, point, size * strongest)
    drag_shift = shift_under_feedback(model, mode, point, -size * np.eye(2))
    error = abs(-size * np.vdot(adjoint, direct) / drag_shift - 1)
    (sensitivity,) = mode.sensitivity([point])
    return [
        Check("sensitivity, and the greatest shift", sensitivity, abs(greatest_shift) / size, 0.02),
        Check("relative error of the shift under a drag", error, 0, 0.02, absolute=True),
    ]


def structural_sensitivity(mesh: str) -> list[Check]:
    """The cylinder's adjoint modes and sensitivity, Re 50 (Giannetti and Luchini 2007)"""
    model = linear_model("CylinderRotary", reynolds=50, mesh=mesh)
    modes = model.modes(4)
    x, y = modes[0].sensitivity.peak
    error = biorthogonality_error(model, modes)
    return [
        Check("biorthogonality of four modes: error times 1e8", 1e8 * error, 0, 1, absolute=True),
        Check("x of the sensitivity's peak", x, 2.4, 0.2, absolute=True),
        Check("its distance from the axis", abs(y), 0.5, 0.1, absolute=True),
        *feedback_checks(model, modes[0], np.array([2.4, 0.5])),
    ]


def mean_flow_frequency(mesh: str) -> list[Check]:
    """The cylinder's mean flow, Re 100: its leading mode beside the shedding (Barkley 2006)"""
    (mode,) = linear_model("CylinderRotary", about="mean", mesh=mesh).modes(1)
    env = gym.make("hydroenv/CylinderRotary-v0", mesh=mesh)
    env.reset(seed=0)
    lift = np.array([env.step([0])[4]["lift"] for _ in range(100)]).ravel()
    shedding = Shedding.of(lift, lift, env.unwrapped.action_interval)
    return [
        Check("angular frequency", mode.eigenvalue.imag, 2 * np.pi * shedding.strouhal, 0.03),
        Check("growth rate", mode.eigenvalue.real, 0, 0.01, absolute=True),
    ]


def response_checks(
    name: str, id: str, omega: float, amplitude: float, duration: float, **keywords: object
) -> list[Check]:
    """Compare the model's response to the first actuator with the environment's, at one frequency.

    Two environments get opposite sinusoids, and the last quarter of their difference is fitted. All
    sensors count that have at least 1 % of the greatest gain.
    """
    predicted = linear_model(id, **keywords).frequency_response([omega])[0, :, 0]

    envs = gym.make_vec(find_spec(id), 2, spin_up=False, max_episode_steps=-1, **keywords)
    envs.reset(seed=0)
    interval = envs.unwrapped.action_interval
    ends = interval * np.arange(1, round(duration / interval) + 1)
    # A gentle start leaves the slow modes alone.
    ramp = np.sin(np.pi / 2 * np.minimum(4 * ends / duration, 1)) ** 2
    actions = np.zeros(envs.action_space.shape)
    differences = []
    for action in amplitude * ramp * np.cos(omega * (ends - interval / 2)):
        actions[:, 0] = [action, -action]
        ahead, back = envs.step(actions)[0].astype(float)
        differences.append((ahead - back) / (2 * amplitude))

    late = ends > 0.75 * duration
    t = ends[late]
    columns = np.column_stack([np.cos(omega * t), -np.sin(omega * t), t, np.ones_like(t)])
    real, imaginary, *_ = np.linalg.lstsq(columns, np.array(differences)[late])[0]
    is_strong = np.abs(predicted) > 0.01 * np.abs(predicted).max()
    ratios = (real + 1j * imaginary)[is_strong] / predicted[is_strong]
    worst_ratio = max(np.abs(ratios), key=lambda ratio: abs(ratio - 1))
    worst_phase = max(np.angle(ratios, deg=True), key=abs)
    subject = f"{name}, worst of {len(ratios)} sensors"
    return [
        Check(f"{subject}: ratio of the gains", worst_ratio, 1, 0.01),
        Check(f"{subject}: phase in degrees", worst_phase, 0, 2, absolute=True),
    ]


def frequency_responses(mesh: str) -> list[Check]:
    """The environment under a small sinusoid, beside the frequency response"""
    if QUIET_STEP not in gym.registry:
        hydroenv.register(QUIET_STEP, replace(hydroenv.get_flow("BackwardStep"), noise=None))
    wake = ["lift", {"velocity": [(2, 0.5), (5, 0.5)]}]
    cylinder = {"reynolds": 30, "observation": wake, "action_interval": 0.0125, "mesh": mesh}
    behind_step = ["shear", {"velocity": [(2, 0), (6, 0), (10, 0)]}]
    step = {"reynolds": 500, "observation": behind_step, "action_interval": 0.025, "mesh": mesh}
    heated = {"rayleigh": 1400, "action_interval": 0.025, "mesh": mesh}
    return [
        *response_checks("cylinder, Re 30", "CylinderRotary", 0.8, 1e-2, 120, **cylinder),
        *response_checks("step, Re 500", QUIET_STEP, 0.94, 1e-3, 160, **step),
        *response_checks("convection, Ra 1400", "RayleighBenard", 0.3, 1e-2, 240, **heated),
    ]

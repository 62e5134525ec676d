"""Collisions on the floor plane, and the steering that the expert rehearses with them.

An obstacle is a row `(x, z, half_x, half_z, radius, sin, cos)`: a turned box with rounded corners.
A wall is a box with no depth, and a toy is a box with no sides. The kernels call each other, and
Numba's cache does not notice changes in other files, so they all live here.
"""

import math

import numpy as np
from numba import njit

MOVES = (
    "stop",
    "forward",
    "backward",
    "turn_left",
    "turn_right",
    "nudge_left",
    "nudge_right",
    "grab",
    "put_down",
)
STOP, FORWARD, BACKWARD, TURN_LEFT, TURN_RIGHT, NUDGE_LEFT, NUDGE_RIGHT, GRAB, PUT_DOWN = range(9)
HARMLESS_MOVES = (FORWARD, BACKWARD, TURN_LEFT, TURN_RIGHT, NUDGE_LEFT, NUDGE_RIGHT)
"""Those that can decide no task."""

STRIDE = 0.35
TURN = 30.0
NUDGE = 10.0
AGENT_RADIUS = 0.18
TOY_RADIUS = 0.22
WALL_RADIUS = 0.05
REACH = 1.45
FRONT_ANGLE = 20.0

# The expert acts well inside the limits above, so that a sloppy imitation still succeeds.
SURE_REACH = REACH - 0.15
SURE_ANGLE = 12.0
TOO_CLOSE = 0.8  # A flat toy any nearer is below the frame.

_SUBSTEPS = 3  # Each is shorter than the agent's radius, so nothing can be jumped over.
_HORIZON = 60
_NEVER = 1000

Stance = tuple[float, float, float]
"""The agent's x, z and heading."""
Goal = tuple[float, float, float, float]
"""`(x, z, near, far)`: face the point from between `near` and `far` metres away. With `near` zero,
any heading will do."""

kernel = njit(cache=True, nogil=True)


@kernel
def bearing(x: float, z: float, heading: float, to_x: float, to_z: float) -> float:
    """Degrees to turn right, from -180 to 180, to face a point."""
    return (math.degrees(math.atan2(to_x - x, to_z - z)) - heading + 180.0) % 360.0 - 180.0


@njit(cache=True, nogil=True, inline="always")
def _offset(obstacles: np.ndarray, i: int, x: float, z: float) -> tuple[float, float]:
    """The vector to a point from the nearest point of an obstacle's box."""
    dx, dz = x - obstacles[i, 0], z - obstacles[i, 1]
    sin, cos = obstacles[i, 5], obstacles[i, 6]
    u, v = dx * cos - dz * sin, dx * sin + dz * cos
    u -= min(max(u, -obstacles[i, 2]), obstacles[i, 2])
    v -= min(max(v, -obstacles[i, 3]), obstacles[i, 3])
    return u * cos + v * sin, v * cos - u * sin


@kernel
def clearance(obstacles: np.ndarray, x: float, z: float) -> float:
    """Metres from a point to the nearest obstacle; zero or less inside one."""
    nearest = np.inf
    for i in range(len(obstacles)):
        dx, dz = _offset(obstacles, i, x, z)
        nearest = min(nearest, math.sqrt(dx * dx + dz * dz) - obstacles[i, 4])
    return nearest


@kernel
def free_run(obstacles: np.ndarray, x: float, z: float, heading: float, limit: float) -> float:
    """Metres that a ray travels before it touches an obstacle, up to `limit`."""
    sin, cos = math.sin(math.radians(heading)), math.cos(math.radians(heading))
    run = 0.0
    while run < limit:
        gap = clearance(obstacles, x + run * sin, z + run * cos)
        if gap < 0.01:
            return run
        run += gap
    return limit


@kernel
def in_sight(obstacles: np.ndarray, x: float, z: float, to_x: float, to_z: float) -> bool:
    """Whether the line between two points touches no obstacle."""
    distance = math.hypot(to_x - x, to_z - z)
    return free_run(obstacles, x, z, bearing(x, z, 0.0, to_x, to_z), distance) >= distance


@kernel
def _slide(obstacles: np.ndarray, x: float, z: float, dx: float, dz: float) -> tuple[float, float]:
    """One short step, deflected by whatever it meets."""
    new_x, new_z = x + dx, z + dz
    for i in range(len(obstacles)):
        ox, oz = _offset(obstacles, i, new_x, new_z)
        is_round = obstacles[i, 2] == 0.0 and obstacles[i, 3] == 0.0
        if is_round and ox * ox + oz * oz < (obstacles[i, 4] + AGENT_RADIUS) ** 2:
            # Pushing out alone would stall an agent that meets a round thing head on.
            ox, oz = _offset(obstacles, i, x, z)
            scale = math.hypot(dx, dz) / max(math.hypot(ox, oz), 1e-9)
            scale = math.copysign(scale, oz * dx - ox * dz)
            new_x, new_z = x + oz * scale, z - ox * scale
            break
    for _ in range(4):
        touched = False
        for i in range(len(obstacles)):
            ox, oz = _offset(obstacles, i, new_x, new_z)
            distance = math.sqrt(ox * ox + oz * oz)
            overlap = obstacles[i, 4] + AGENT_RADIUS - distance
            if overlap > 1e-3:
                if distance < 1e-9:
                    return x, z
                new_x += ox * overlap / distance
                new_z += oz * overlap / distance
                touched = True
        if not touched:
            return new_x, new_z
    return x, z


@kernel
def walk(obstacles: np.ndarray, pose: Stance, move: int) -> Stance:
    """The pose after a move."""
    x, z, heading = pose
    if move in (FORWARD, BACKWARD):
        length = (STRIDE if move == FORWARD else -STRIDE) / _SUBSTEPS
        dx, dz = length * math.sin(math.radians(heading)), length * math.cos(math.radians(heading))
        for _ in range(_SUBSTEPS):
            x, z = _slide(obstacles, x, z, dx, dz)
    elif move in (TURN_LEFT, TURN_RIGHT):
        heading = (heading + (TURN if move == TURN_RIGHT else -TURN)) % 360.0
    elif move in (NUDGE_LEFT, NUDGE_RIGHT):
        heading = (heading + (NUDGE if move == NUDGE_RIGHT else -NUDGE)) % 360.0
    return x, z, heading


@kernel
def aim(angle: float) -> int:
    """The move towards something that lies `angle` degrees to the right."""
    if abs(angle) > 22.0:
        return TURN_RIGHT if angle > 0 else TURN_LEFT
    if abs(angle) > 9.0:
        return NUDGE_RIGHT if angle > 0 else NUDGE_LEFT
    return FORWARD


@kernel
def _direct_move(walls: np.ndarray, rivals: np.ndarray, goal: Goal, pose: Stance) -> int:
    """The next move straight at a goal: `STOP` on arrival, and -1 if a rival is in the way."""
    (x, z, heading), (goal_x, goal_z, near, far) = pose, goal
    distance = math.hypot(goal_x - x, goal_z - z)
    if near == 0.0 and distance <= far:
        return STOP
    angle = bearing(x, z, heading, goal_x, goal_z)
    move = aim(angle)
    if move != FORWARD or distance > far or not in_sight(walls, x, z, goal_x, goal_z):
        return move
    if distance < near:
        return BACKWARD
    for i in range(len(rivals)):
        rival_x, rival_z = rivals[i, 0], rivals[i, 1]
        if math.hypot(rival_x - x, rival_z - z) <= REACH and (
            abs(bearing(x, z, heading, rival_x, rival_z)) <= abs(angle)
        ):
            if abs(angle) > NUDGE / 2 + 0.01:
                return NUDGE_RIGHT if angle > 0 else NUDGE_LEFT
            return -1
    return STOP


@kernel
def _direct_cost(
    obstacles: np.ndarray,
    walls: np.ndarray,
    rivals: np.ndarray,
    goal: Goal,
    pose: Stance,
    limit: int,
) -> int:
    """How many moves going straight takes, or `_NEVER` if it stalls or needs `limit` or more."""
    for cost in range(min(limit, _HORIZON)):
        move = _direct_move(walls, rivals, goal, pose)
        if move == STOP:
            return cost
        if move < 0:
            break
        after = walk(obstacles, pose, move)
        if move <= BACKWARD and math.hypot(after[0] - pose[0], after[1] - pose[1]) < 0.25 * STRIDE:
            break
        pose = after
    return _NEVER


@kernel
def steer(
    obstacles: np.ndarray,
    walls: np.ndarray,
    rivals: np.ndarray,
    goal: Goal,
    pose: Stance,
    detour: bool,
) -> int:
    """The next move towards a goal: `STOP` on arrival, and -1 if no way was found.

    It goes straight if a rehearsal shows that sliding gets there. Otherwise it takes the shortest
    plan of the form "turn, walk, then go straight". What remains of such a plan is a plan of the
    same form, so choosing afresh at every step cannot go round in circles.

    Args:
        obstacles: Everything solid.
        walls: The obstacles that cannot be seen past.
        rivals: `[N, 2]` positions of toys that must not be better aligned than the goal.
        goal, pose: Where to go, and from where.
        detour: Whether to look for a way round.
    """
    if _direct_cost(obstacles, walls, rivals, goal, pose, _NEVER) < _NEVER:
        return _direct_move(walls, rivals, goal, pose)
    best_cost, best_move = _NEVER, -1
    for option in range(13 if detour else 0):
        # Straight on, then 1, -1, 2, -2, ... 6 turns to the right, and last of all backwards.
        turns = 0 if option == 12 else (option + 1) // 2 * (1 if option % 2 else -1)
        leg = BACKWARD if option == 12 else FORWARD
        after = pose[0], pose[1], (pose[2] + turns * TURN) % 360.0
        for cost in range(abs(turns) + 1, abs(turns) + 15):
            after = walk(obstacles, after, leg)
            total = cost + _direct_cost(obstacles, walls, rivals, goal, after, best_cost - cost)
            if total < best_cost:
                best_cost = total
                best_move = leg if turns == 0 else TURN_RIGHT if turns > 0 else TURN_LEFT
    return best_move

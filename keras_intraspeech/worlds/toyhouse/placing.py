"""Finding a pose from which `put_down` leaves the toy in hand where it is wanted."""

import math
from collections.abc import Callable

from keras_intraspeech.worlds.toyhouse import physics
from keras_intraspeech.worlds.toyhouse.expert import Expert
from keras_intraspeech.worlds.toyhouse.scene import Pose
from keras_intraspeech.worlds.toyhouse.world import Landing

_PLANNING_RANGE = 2.6  # Metres from the point.
_REHEARSED_MOVES = 16
_MAX_POSES = 2500
_MOVES = (
    physics.BACKWARD,
    physics.FORWARD,
    physics.NUDGE_RIGHT,
    physics.NUDGE_LEFT,
    physics.TURN_RIGHT,
    physics.TURN_LEFT,
)


def place(
    skills: Expert,
    point: tuple[float, float],
    wanted: Callable[[Landing], bool],
    nearest: float = physics.TOO_CLOSE,
    furthest: float = physics.SURE_REACH,
) -> int:
    """The next move, and at last `PUT_DOWN`, which leaves the toy in hand by a point.

    It heads straight for the point if a rehearsal shows that this works, since that can be
    imitated from the view. Otherwise it takes the fewest moves to a pose that does work.

    Args:
        skills: The expert.
        point: The `(x, z)` to face.
        wanted: Whether a landing will do.
        nearest: Metres within which it backs away, unless the landing will do.
        furthest: Metres beyond which it never lets go.
    """
    world = skills.world

    def locate(x: float, z: float, heading: float) -> tuple[float, float]:
        return math.dist((x, z), point), physics.bearing(x, z, heading, *point)

    def works(pose: tuple[float, float, float]) -> bool:
        distance, angle = locate(*pose)
        if distance > furthest or abs(angle) > physics.SURE_ANGLE:
            return False
        landing = world.seen_from(Pose(*pose)).landing()
        return landing is not None and wanted(landing)

    def straight(pose: tuple[float, float, float]) -> int:
        distance, angle = locate(*pose)
        move = physics.aim(angle)
        return physics.BACKWARD if move == physics.FORWARD and distance < nearest else move

    def in_range(pose: tuple[float, float, float]) -> bool:
        near = locate(*pose)[0] <= _PLANNING_RANGE
        return near and physics.in_sight(world.walls, pose[0], pose[1], *point)

    here = world.house.pose
    pose = start = (here.x, here.z, here.heading)
    if works(start):
        return physics.PUT_DOWN
    if in_range(start):
        for _ in range(_REHEARSED_MOVES):
            pose = physics.walk(world.obstacles, *pose, straight(pose))
            if not in_range(pose):
                break
            if works(pose):
                return straight(start)

        queue: list[tuple[tuple[float, float, float], int | None]] = [(start, None)]
        visited = {_cell(*start)}
        for pose, first in queue:
            for move in _MOVES if len(queue) < _MAX_POSES else ():
                after = physics.walk(world.obstacles, *pose, move)
                if _cell(*after) not in visited and in_range(after):
                    if works(after):
                        return first or move
                    visited.add(_cell(*after))
                    queue.append((after, first or move))
    return skills.face(*point) or physics.BACKWARD


def _cell(x: float, z: float, heading: float) -> tuple[int, int, int]:
    return round(x * 10), round(z * 10), round(heading) % 360

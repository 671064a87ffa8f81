"""Every speed benchmark, on Linux. See docs/performance.md.

Run it from the repository's root: python -m benchmarks.speed --help
"""

from benchmarks import journal_speed, live_speed, offline_speed, replay_speed, scaling, start_speed
from benchmarks.rig import command

if __name__ == "__main__":
    command(
        {
            "replay": replay_speed.beside_peer,
            "live": live_speed.cameras,
            "sizes": scaling.sizes,
            "targets": scaling.targets,
            "stages": scaling.stages,
            "start": start_speed.first_frame,
            "journal": journal_speed.catch_up,
            "eval": offline_speed.evaluation,
            "train": offline_speed.training,
        }
    )

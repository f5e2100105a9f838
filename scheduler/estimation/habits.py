from scheduler.planning.estimate import Estimate


class Habits:
    def learn(
        self, person: int, cores: int, wall_time: float | None, seconds: float, at: float
    ) -> None:
        pass

    def predict(
        self, person: int, cores: int, wall_time: float | None, now: float
    ) -> Estimate | None:
        return None

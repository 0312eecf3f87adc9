"""What can go wrong without being a bug."""


class InputError(ValueError):
    """Something that the user must put right. Shown as its messages, with no traceback."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


class NotEstimable(Exception):
    """The data cannot support this model. Becomes a `not_estimable` fit."""


class FitFailed(Exception):
    """The engine could not fit this model. Becomes a `failed` fit."""

    def __init__(self, cause: str, seconds: float = float("nan")) -> None:
        super().__init__(cause)
        self.seconds = seconds  # spent in R, if it was R that failed

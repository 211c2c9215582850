"""What the models from elsewhere have in common."""

from lackfit.families.family import Family
from lackfit.model.fitted import Fitted
from lackfit.model.sample import Sample
from lackfit.text import counted


class Foreign(Fitted):
    """`description` says what the model is, and why its checks refit nothing."""

    def __init__(self, sample: Sample, family: Family, description: str) -> None:
        self._sample, self._family, self.description = sample, family, description

    def __repr__(self) -> str:
        return f"<lackfit.{type(self).__name__}: {self.family.name}, {counted(self.nobs, 'row')}>"

    @property
    def sample(self) -> Sample:
        return self._sample

    @property
    def family(self) -> Family:
        return self._family

"""What a reader must know of a model, whatever the recording."""

from voicefed.answers import UNPROVEN
from voicefed.evaluation.summary import UNVALIDATED_CNN
from voicefed.models.model import Model

SYNTHETIC = "This model learned from synthetic voices and says nothing of real ones."
AGE_AND_SEX = "Age and sex are part of this model's result, so it does not rest on the voice alone."


def cautions(model: Model) -> list[str]:
    found = [SYNTHETIC] * model.synthetic + [UNPROVEN] * (not model.beats_chance)
    found += [AGE_AND_SEX] * model.study.features.age_and_sex
    return found + [UNVALIDATED_CNN] * model.study.uses_cnn

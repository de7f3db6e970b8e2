"""Loading what a batch of predictions shares."""

from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.pipeline import Predictor


def load_predictor(options: PredictOptions, library: Library, dispatcher: Dispatcher) -> Predictor:
    if options.language_model == "none":
        return Predictor(options, library, None, dispatcher)
    from funnelfold.evidence.language_model import LanguageModel

    language_model = LanguageModel.load(options.language_model, dispatcher.progress)
    return Predictor(options, library, language_model, dispatcher)

"""Unfitted classifiers whose settings were chosen on a validation split of MNIST. Chapters 15 and 17."""

from boostlib import AdaBoostClassifier, NewtonBoostClassifier
from boostlib.experiments.augmentation.image_boosting import StrokeBoostClassifier
from boostlib.experiments.augmentation.jitter import JitterBoostClassifier
from boostlib.help import documented

_SEED = "random_state (int): Seeds the model's random draws. Change any other setting with `set_params`."


@documented(_SEED)
def vector_leaves(random_state: int = 0) -> NewtonBoostClassifier:
    """One tree a round with a weight for every class, on coarse bins and small samples of rows and features.

    It knows nothing of images, so it takes any feature matrix. Its raw scores grow huge, so it learns a
    temperature for its probabilities.
    """
    return NewtonBoostClassifier(
        multi_strategy="multi_output_tree",
        n_estimators=2000,
        learning_rate=0.5,
        max_depth=10,
        max_bin=8,
        min_child_weight=0,
        min_samples_leaf=4e-4,
        reg_lambda=0,
        shrinking_lambda=3e-4,
        subsample=0.5,
        sampling_method="gradient_based",
        colsample_bynode="sqrt",
        calibrate=True,
        random_state=random_state,
    )


@documented(_SEED)
def jittered_leaves(random_state: int = 0) -> JitterBoostClassifier:
    """Vector leaves on the rows and on copies that vary as their neighbours do. It takes any feature matrix."""
    model = JitterBoostClassifier(**vector_leaves(random_state).get_params())
    return model.set_params(n_estimators=1000, learning_rate=0.4, subsample=0.12, copies=6)


@documented(_SEED)
def stroke_leaves(random_state: int = 0) -> StrokeBoostClassifier:
    """Vector leaves on the stroke features of square images of handwriting, given as rows of pixels."""
    model = StrokeBoostClassifier(**vector_leaves(random_state).get_params())
    model.set_params(n_estimators=1000, learning_rate=0.3, max_depth=8, min_samples_leaf=20)
    return model.set_params(tilt=0.15, copies=2, subsample=0.03)


@documented(_SEED)
def real_votes(random_state: int = 0) -> AdaBoostClassifier:
    """AdaBoost.MH on trees of depth 7, with coarse bins and a few features at each node. It takes any matrix."""
    return AdaBoostClassifier(
        algorithm="MH",
        n_estimators=1400,
        learning_rate=0.3,
        max_depth=7,
        max_bin=8,
        max_features=0.072,  # 56 of the 784 pixels
        min_samples_leaf=4e-4,
        random_state=random_state,
    )

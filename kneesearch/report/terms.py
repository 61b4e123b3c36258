"""What each setting is called in a paper."""

from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import Any

from kneesearch.report.numbers import percent
from kneesearch.spec.settings import PLUGGED
from kneesearch.words import listed


@dataclass(frozen=True)
class Term:
    noun: str
    """As in "changing the learning rate" or, for a switch, "adding the transformer"."""
    wording: str = ""
    """The setting with its value, which stands in it as `{}`, or as `{share}` for a percentage."""
    special: dict[Any, str] = field(default_factory=dict)
    """Values that have a wording of their own."""
    needs: tuple[str, Any] | None = None
    """The setting has an effect only while this other key has this value."""


TRANSFORMER, FELN = ("model.transformer", True), ("model.feln", True)
TERMS = {
    "model.family": Term(
        "the architecture",
        "a custom model ({})",
        {
            "se_transformer": "an SE-Transformer (two separable convolution blocks, a projection to tokens and a "
            "dense classifier)",
            "swin_o_nets": "a Swin-O-NETS model, which is built on a Swin Transformer (Liu et al., 2021)",
            "timm": "a model from the timm library (Wightman, 2019)",
            "resnet_cbam": "a ResNet from the timm library (Wightman, 2019)",
            "torchvision": "a model from the torchvision library",
            "cnn": "a plain convolutional network",
        },
    ),
    "model.se": Term("squeeze-and-excitation", "squeeze-and-excitation (Hu et al., 2018)"),
    "model.transformer": Term("the transformer", "a transformer encoder (Vaswani et al., 2017)"),
    "model.bilstm": Term("the BiLSTM", "a bidirectional LSTM (Hochreiter and Schmidhuber, 1997)"),
    "model.bigru": Term("the BiGRU", "a bidirectional GRU (Cho et al., 2014)"),
    "model.mhcsa": Term("channel self-attention", "multi-head channel self-attention (MHCSA)"),
    "model.fusion": Term("feature fusion", "a decoder that fuses the features of all scales"),
    "model.feln": Term(
        "the FELN classifier", "a fast extreme learning network (FELN) fitted after training (Huang et al., 2012)"
    ),
    "model.cbam": Term("CBAM", "convolutional block attention modules (Woo et al., 2018)"),
    "model.name": Term("the network", "the network {}"),
    "model.pretrained": Term("pretraining", "the library's pretrained weights", {False: ""}),
    "model.weights": Term("the initial weights", "initial weights from the file {}", {None: ""}),
    "model.arguments": Term("the network's options", "the options {}"),
    "model.stem_widths": Term("the widths of the first blocks", "{} channels in the first two blocks"),
    "model.widths": Term("the widths of the blocks", "blocks of {} channels"),
    "model.width": Term("the width", "a width of {} channels"),
    "model.projection_stride": Term("the projection's stride", "a projection with a stride of {}"),
    "model.se_ratio": Term("the reduction ratio", "a reduction ratio of {}", needs=("model.se", True)),
    "model.token_grid": Term("the token grid", "{} tokens across the image", {None: "one token for every 16 pixels"}),
    "model.position_encoding": Term(
        "the position encoding", "{} position encoding", {"none": "no position encoding"}, TRANSFORMER
    ),
    "model.depth": Term("the number of encoder layers", "{} encoder layers", {1: "one encoder layer"}, TRANSFORMER),
    "model.heads": Term("the number of attention heads", "{} attention heads", {1: "one attention head"}, TRANSFORMER),
    "model.feedforward": Term("the feed-forward width", "{} feed-forward units", needs=TRANSFORMER),
    "model.recurrent_units": Term("the number of recurrent units", "{} units in each recurrent direction"),
    "model.dense_units": Term("the number of dense units", "{} dense units"),
    "model.dropout": Term("the dropout rate", "a dropout rate of {}", {0: "no dropout"}),
    "model.attention": Term(
        "the kind of attention",
        special={
            "dual": "channel attention beside spatial attention",
            "replace": "channel attention in place of spatial attention",
        },
        needs=("model.mhcsa", True),
    ),
    "model.depths": Term("the depths of the stages", "stages of {} blocks"),
    "model.head_width": Term("the width of the attention heads", "{} channels for each attention head"),
    "model.window": Term("the window size", "attention windows {} tokens wide"),
    "model.drop_path": Term("the stochastic depth rate", "a stochastic depth rate of {}"),
    "model.feln_hidden": Term("the number of FELN units", "{} hidden FELN units", needs=("model.feln_kernel", "none")),
    "model.feln_kernel": Term("the FELN kernel", special={"none": "", "rbf": "an RBF kernel in the FELN"}, needs=FELN),
    "preprocess.invert_negatives": Term("the inversion of negatives", "inversion of images in which bone is dark"),
    "preprocess.crop_knee": Term("the knee crop", "cropping to a square around each knee", {False: "no knee crop"}),
    "preprocess.field_of_view": Term(
        "the field of view",
        "a crop {} times as wide as one in which the joint spans 78% of the width",
        {1: "a crop in which the joint spans 78% of the width"},
        ("preprocess.crop_knee", True),
    ),
    "preprocess.standard_proportions": Term(
        "the standard proportions",
        "correction of the aspect ratio, as a network estimated it from the knee's shape",
        {False: "no correction of stretched knees"},
        ("preprocess.crop_knee", True),
    ),
    "preprocess.mirror_left": Term("the mirroring of left knees", "mirroring of left knees"),
    "preprocess.hide_knee": Term("the hiding of the knee", "covering of each knee with a black square"),
    "preprocess.joint_crop": Term("the joint crop", "cropping to the middle half of the rows"),
    "preprocess.denoise": Term("denoising", "replacement of outlying pixels by the median of their neighbours"),
    "preprocess.equalize": Term("histogram equalisation"),
    "preprocess.clahe": Term("CLAHE", "contrast-limited adaptive histogram equalisation (CLAHE)"),
    "preprocess.standard_tone": Term(
        "the standard tone", "histogram equalisation followed by local contrast normalisation"
    ),
    "preprocess.standard_sharpness": Term(
        "the standard sharpness", "normalisation of the contrast in each band of detail (Philipsen et al., 2015)"
    ),
    "preprocess.letterbox": Term(
        "padding", "padding to keep the aspect ratio", {False: "resizing without keeping the aspect ratio"}
    ),
    "preprocess.normalize": Term("normalisation", "scaling of each image to a mean of 0 and a standard deviation of 1"),
    "preprocess.plugins": Term("the custom preprocessing", "custom preprocessing ({})"),
    "augment.rotation": Term("random rotation"),
    "augment.flip": Term("random flips", "random left-right flips"),
    "augment.scale": Term("random scaling"),
    "augment.translation": Term("random shifts"),
    "augment.tone": Term("random changes of tone", "random gamma curves"),
    "augment.sharpness": Term("random changes of sharpness", "random blurring and sharpening"),
    "augment.max_degrees": Term(
        "the largest rotation", "random rotations of up to {} degrees", needs=("augment.rotation", True)
    ),
    "augment.max_scale": Term("the largest scaling", "random scaling by up to {share}", needs=("augment.scale", True)),
    "augment.max_shift": Term(
        "the largest shift", "random shifts of up to {share} of the image", needs=("augment.translation", True)
    ),
    "augment.plugins": Term("the custom augmentation", "custom augmentation ({})"),
    "train.epochs": Term("the number of epochs", "at most {} epochs", {1: "one epoch"}),
    "train.batch_size": Term("the batch size", "batches of {} images"),
    "train.optimizer": Term(
        "the optimiser",
        special={
            "adamw": "the AdamW optimiser (Loshchilov and Hutter, 2019)",
            "adam": "the Adam optimiser (Kingma and Ba, 2015)",
            "sgd": "stochastic gradient descent",
        },
    ),
    "train.lr": Term("the learning rate", "a learning rate of {}"),
    "train.weight_decay": Term("the weight decay", "a weight decay of {}", {0: "no weight decay"}),
    "train.momentum": Term("the momentum", "a momentum of {}"),
    "train.schedule": Term(
        "the learning rate schedule",
        special={
            "cosine": "cosine decay of the learning rate",
            "step": "a tenfold drop in the learning rate after 50% and after 75% of the steps",
            "constant": "no decay of the learning rate",
        },
    ),
    "train.warmup": Term("the warm-up", "a linear warm-up over the first {share} of the steps", {0: "no warm-up"}),
    "train.clip_norm": Term("the gradient clipping", "gradient clipping at a norm of {}", {None: ""}),
    "train.loss": Term(
        "the loss",
        special={
            "cross_entropy": "the cross-entropy loss",
            "ordinal": "an ordinal loss (cross-entropy plus the log loss at each boundary between two grades)",
        },
    ),
    "train.label_smoothing": Term("the label smoothing", "label smoothing of {}", {0: ""}),
    "train.balance": Term(
        "the class balancing",
        special={
            "none": "no class balancing",
            "weights": "class weights in inverse proportion to each class's frequency",
            "sampling": "balanced sampling that draws each class equally often",
        },
    ),
    "train.patience": Term("the patience", "early stopping with a patience of {} on the validation score", {None: ""}),
    "train.select": Term("the metric that selects the epoch", "selection of the epoch by validation {}"),
    "train.weight_averaging": Term(
        "weight averaging", "weight averaging (a running mean over about the last tenth of the steps)"
    ),
    "train.flip_averaging": Term("flip averaging", "averaging of the predictions for each image and its mirror image"),
    "train.prior_correction": Term(
        "the prior correction", "logit adjustment with a strength of {} (Menon et al., 2021)", {0: ""}
    ),
    "train.precision": Term("the precision", special={"auto": "", "float32": "32-bit arithmetic throughout"}),
    "train.shuffle_labels": Term("label shuffling", "shuffled training labels as a negative control"),
    "train.patient_share": Term("the share of training patients", "a random {share} of the training patients", {1: ""}),
    "train.stream": Term("the random number stream", "random number stream {}", {0: ""}),
}
COMPONENT_NOUNS = {
    "class_weights": "class weights",
    "balanced_sampling": "balanced sampling",
    "ordinal_loss": "the ordinal loss",
}
"""The components that are one value of a setting, and not a switch of their own."""


def term(key: str, family: str) -> Term:
    """The options of a user's own model keep their names, as we cannot know what they mean."""
    if key in TERMS and (key == "model.family" or not (key.startswith("model.") and ":" in family)):
        return TERMS[key]
    name = key.removeprefix(PLUGGED).removeprefix("model.")
    return Term(name)


def value_text(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        return listed(f"{key} = {value_text(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return "/".join(map(value_text, value))
    return f"{value:g}" if isinstance(value, float) else "none" if value is None else str(value)


def phrase(key: str, value: Any, family: str) -> str:
    """A setting with its value, as in "a learning rate of 0.003". It is empty for what is switched off."""
    known = term(key, family)
    if isinstance(value, list | dict):
        if not value:
            return ""
    elif value in known.special:
        return known.special[value]
    if isinstance(value, bool):
        return known.wording or known.noun if value else ""
    if not known.wording:
        return f"{known.noun} set to {value_text(value)}"
    if key == "model.weights":  # The folders are no part of a paper.
        value = PureWindowsPath(value).name
    text = listed(map(value_text, value)) if isinstance(value, list) else value_text(value)
    return known.wording.format(text, share=percent(value) if isinstance(value, int | float) else "")


def stated(key: str, value: Any, family: str) -> str:
    """Like `phrase`, but what is switched off is said too, as in "no weight averaging"."""
    return phrase(key, value, family) or f"no {term(key, family).noun.removeprefix('the ')}"

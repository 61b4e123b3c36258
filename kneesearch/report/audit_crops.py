"""The crops that the audit's page shows."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace

import cv2
import numpy as np

from kneesearch.data.audit import Audit
from kneesearch.data.images import read_image
from kneesearch.data.preprocess import prepare
from kneesearch.data.regions import WHOLE, Region
from kneesearch.spec.settings import Preprocess

MOST_CROPS = 600
"""With pictures. The others are listed."""
WIDTH = 160


@dataclass(frozen=True)
class CropCard:
    image: str
    caption: str
    file: str
    region: Region = WHOLE
    picture: bytes = b""

    @property
    def confidence(self) -> float:
        return self.region.knee.confidence if self.region.knee else 0


def small_picture(image: np.ndarray, region: Region = WHOLE) -> bytes:
    pixels = prepare(image, WIDTH, Preprocess(standard_tone=False, standard_sharpness=False), region=region)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def crop_cards(audit: Audit, pool: Executor, pictures: bool) -> list[CropCard]:
    """First the films that have no usable knee, which are shown whole, and then the crops from the least sure."""
    cards = []
    for row in audit.table[audit.table.file.isin(audit.films.regions)].itertuples():
        if row.problem:
            cards.append(CropCard(row.image, f"left out: {row.problem}", row.file))
        for region in row.regions:
            origin = "as corrected" if row.file in audit.films.corrected else f"confidence {region.knee.confidence:.3f}"
            caption = ", ".join(filter(None, [region.side and f"{region.side} knee", f"label {row.label}", origin]))
            cards.append(CropCard(row.image, caption, row.file, region))
    cards.sort(key=lambda card: (card.confidence, card.image))

    def pictured(card: CropCard) -> CropCard:
        return replace(card, picture=small_picture(read_image(audit.listing.root / card.file), card.region))

    count = MOST_CROPS if pictures else 0
    return [*pool.map(pictured, cards[:count]), *cards[count:]]

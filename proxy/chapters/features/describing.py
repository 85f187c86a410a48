"""What a model is asked about an image, and what is accepted in answer. There is no I/O here."""

import base64
import re

from chapters.codec import Json
from chapters.errors import ChaptersError, ServerError
from chapters.features.labelling import plain

_ANSWER_TOKENS = 100
_LONGEST = 400  # characters
_QUESTION = "Describe this image in one or two sentences. Quote the most important text in it, if it has any."
_SENTENCES = re.compile(r".*[.!?。][\"”']?(?=\s|$)")
_ABOUT_IMAGES = re.compile(r"image|vision|multi-?modal|mmproj", re.I)

# A server may drop an image without a word, and its model then invents one. So it must first name this PNG's colour.
_YELLOW_SQUARE = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQMAAACQp+OdAAAAA1BMVEX//wCKxvRFAAAAD0lE"
    "QVR42mNgGAWjgHwAAAJAAAHgTR1EAAAAAElFTkSuQmCC"
)


def request(data: bytes, mime: str, model: str) -> Json:
    """Return the request that asks a model to describe an image."""
    return _asking(_QUESTION, data, mime, model, _ANSWER_TOKENS)


def accepted(answer: str) -> str:
    """Return the description in an answer: one line, which ends with a sentence unless that loses most of it."""
    text = plain(answer.rpartition("</think>")[2])
    if "<think>" in text or not any(map(str.isalnum, text)):
        raise ChaptersError("The model gave no description.")
    start = text[:_LONGEST]
    whole = _SENTENCES.match(start)
    if whole and 2 * whole.end() > len(start):
        return whole[0]
    return start + "…" * (start != text)


def sight_test(model: str) -> Json:
    """Return a request that only a model that sees can answer."""
    return _asking("What is the color of this image?", _YELLOW_SQUARE, "image/png", model, _ANSWER_TOKENS // 2)


def has_seen(answer: str) -> bool:
    return "yellow" in answer.lower()


def refuses_image(error: ServerError) -> bool:
    """Return whether the image is what the server failed on. llama.cpp says so with a 500."""
    return error.status in (400, 413, 415, 422) or (error.status == 500 and bool(_ABOUT_IMAGES.search(str(error))))


def _asking(question: str, data: bytes, mime: str, model: str, tokens: int) -> Json:
    image = {"type": "image_url", "image_url": {"url": f"data:{mime};base64,{base64.b64encode(data).decode()}"}}
    message = {"role": "user", "content": [image, {"type": "text", "text": question}]}
    return {"model": model, "messages": [message], "max_tokens": tokens, "temperature": 0, "stream": True}

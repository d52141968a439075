"""Replies as chat services send them, each checked against its vendor's SDK, and a scripted model behind them."""

import math
import re

import anthropic
import ollama
from openai.types.chat import ChatCompletion

from judgevet import HTTPSystemOneAdapter, RetryPolicy
from tests.support import NOUL, Status


def listed(chances):
    candidates = [{"token": token, "logprob": math.log(p) if p else -9999.0} for token, p in chances.items()]
    return [{**candidates[0], "top_logprobs": candidates}]


def completion(chances=None, text=None, usage=None, finish="stop", **message):
    reply = {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "small-2027",
        "choices": [
            {
                "index": 0,
                "finish_reason": finish,
                "message": {"role": "assistant", "content": next(iter(chances)) if chances else text, **message},
                "logprobs": chances and {"content": listed(chances)},
            }
        ],
        "usage": {"prompt_tokens": 40, "completion_tokens": 1, "total_tokens": 41, **(usage or {})},
    }
    ChatCompletion.model_validate(reply)
    return reply


def ollama_reply(chances=None, text="yes", **message):
    reply = {
        "model": "small",
        "done": True,
        "message": {"role": "assistant", "content": text, **message},
        "logprobs": chances and listed(chances),
        "prompt_eval_count": 40,
        "eval_count": 1,
    }
    ollama.ChatResponse.model_validate(reply)
    return reply


def claude_reply(text, stop="end_turn"):
    reply = {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "claude-haiku-5-5",
        "content": [{"type": "thinking", "thinking": "{}", "signature": "s"}, {"type": "text", "text": text}],
        "stop_reason": stop,
        "usage": {"input_tokens": 30, "cache_read_input_tokens": 10, "output_tokens": 9},
    }
    anthropic.types.Message.model_validate(reply)
    return reply


YES = completion({"yes": 0.9, "no": 0.1})


def refusal(message, code=400, **more):
    return Status(code, {"error": {"message": message, **more}})


def prompt_of(request):
    content = request.json["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def options_of(request):
    return dict(re.findall(r"^([A-Z]\d*)\. (.*)$", prompt_of(request), re.MULTILINE))


def preferring(weights, first_place=1.0, most=5):
    """A model that weighs options by their text, favours the first in the list, and lists its `most` likeliest."""

    def answer(request):
        chances = {}
        for place, (key, text) in enumerate(options_of(request).items()):
            chances[key[0]] = chances.get(key[0], 0) + weights.get(text, 1e-4) * (1 if place else first_place)
        likeliest = sorted(chances, key=chances.get, reverse=True)[:most]
        return completion({key: chances[key] / sum(chances.values()) for key in likeliest})

    return answer


def client(service, model="small", provider="chat", **options):
    retry = RetryPolicy(retry_base_delay=0)
    return HTTPSystemOneAdapter(options.pop("key", None), service.url, model, provider=provider, retry=retry, **options)


def ask(service, *script, questions=NOUL, state="text", **options):
    service.script = list(script)
    with client(service, **options) as chat:
        return next(iter(chat.system_one(state, questions).answers.values()))

"""The usual way to get a chat model's confidence: instructor, asking for JSON. It runs in the peers' environment."""

import asyncio
import json
import sys
import time
from pathlib import Path

import instructor
from instructor.core import InstructorRetryException
from openai import AsyncOpenAI
from pydantic import BaseModel, Field, create_model

TASK = (
    "Answer about the user's text, in JSON. `answer` is true for yes and false for no. "
    "`confidence` is the probability, from 0 to 1, that your answer is right."
)


class Judgment(BaseModel):
    answer: bool
    confidence: float = Field(ge=0, le=1)


async def main(url, questions, states, concurrency):
    """Several questions share one request. A row that fails validation gets None."""
    client = instructor.from_openai(AsyncOpenAI(base_url=f"{url}/v1", api_key="none"), mode=instructor.Mode.JSON_SCHEMA)
    several = len(questions) > 1
    shape = create_model("Judgments", **dict.fromkeys(questions, (Judgment, ...))) if several else Judgment
    asked = "\n".join(f"{name}: {text}" if several else text for name, text in questions.items())
    system = {"role": "system", "content": f"{TASK}\n{asked}"}
    turns = asyncio.Semaphore(concurrency)

    async def ask(state):
        async with turns:
            try:
                reply = await client.chat.completions.create(
                    model="small",
                    messages=[dict(system), {"role": "user", "content": state}],
                    response_model=shape,
                    temperature=0,
                    max_tokens=400,
                    max_retries=0,
                )
            except InstructorRetryException:
                return None
        judgments = dict(reply) if several else dict.fromkeys(questions, reply)
        return {name: each.confidence if each.answer else 1 - each.confidence for name, each in judgments.items()}

    start = time.perf_counter()
    nouls = await asyncio.gather(*map(ask, states))
    return {"seconds": time.perf_counter() - start, "nouls": nouls}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(**json.loads(Path(sys.argv[1]).read_bytes())))))

"""Writes the fuzzers' first inputs, made of the example skills."""

import base64
import bz2
import gzip
import lzma
import shutil
import zlib
from pathlib import Path

CORPUS = Path(__file__).parent / "corpus"
EXAMPLES = Path(__file__).parent.parent / "examples"


def write(target: str, seeds: list[bytes]) -> None:
    (CORPUS / target).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (CORPUS / target / f"seed-{number}").write_bytes(seed)
    for form in ["zip", "tar", "gztar"]:
        shutil.make_archive(str(CORPUS / target / "seed"), form, EXAMPLES, "alert-triage")


def pdf(text: bytes) -> bytes:
    content = b"BT /F 9 Tf (" + text + b") Tj ET"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1>>>>>>>>",
        b"<</Length %d>>stream\n%s\nendstream" % (len(content), content),
    ]
    body, table = b"%PDF-1.4\n", b"xref\n0 5\n0000000000 65535 f \n"
    for number, item in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, item)
    return body + table + b"trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF" % len(body)


passage = (EXAMPLES / "csv-report/SKILL.md").read_bytes()[-300:]
packed = [gzip.compress(passage), zlib.compress(passage), bz2.compress(passage), lzma.compress(passage)]
spelt = [b"".join(form % byte for byte in passage) for form in [b"%02x", b"%%%02x", b"&#%d;", b"\\u%04x", b"%d, "]]
encoded = [encode(seed) for seed in [passage, *packed] for encode in [base64.encodebytes, base64.b32encode]]
write("decoders", [passage, passage[::-1], passage.decode().encode("utf-16"), pdf(passage), *packed, *spelt, *encoded])

names = ["SKILL.md", "skillkeep.toml", "schemas/alert.json", "schemas/verdict.json", "scripts/triage.py"]
files = [(EXAMPLES / "alert-triage" / name).read_bytes() for name in names]
write("package", [files[0], b"\0".join(files).replace(b"reference_cases", b"# ")])

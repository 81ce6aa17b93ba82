"""Writes a harness's first inputs and its dictionary: seeds.py NAME FOLDER."""

import io
import json
import re
import runpy
import struct
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def load(path):
    return runpy.run_path(ROOT / "tests" / path)


def parts(*values):
    """Each is bytes, text, or anything else as JSON."""
    texts = [value if isinstance(value, str | bytes) else json.dumps(value) for value in values]
    return b"\n====\n".join(text if isinstance(text, bytes) else text.encode() for text in texts)


def jinja():
    cases = load("text/jinja/test_language.py")
    variables = "{% set s = 'aé😀b' %}{% set d = tools[0] %}{% set numbers = [n, x, 0.1] %}"
    yield from (parts(f"{variables}{{{{ {line} }}}}") for line in cases["EXPRESSIONS"].splitlines())
    yield from map(parts, cases["STATEMENTS"].splitlines() + cases["WHITESPACE"] + cases["MISTAKES"].splitlines())


def events():
    call = {"index": 0, "id": "a", "function": {"name": "f", "arguments": '{"a":'}, "extra_content": {}}
    deltas = [{"content": "é"}, {"tool_calls": [call]}, {"tool_calls": [{"function": {"arguments": "1}"}}]}]
    end = {"choices": [{"finish_reason": "stop"}], "usage": {"prompt_tokens": 3, "completion_tokens": 2}}
    yield parts(*({"choices": [{"delta": delta}]} for delta in deltas), end, "[DONE]")
    yield parts({"choices": [{"message": {"content": "Hi"}, "finish_reason": "length"}], "text": "Hi"})
    yield parts(
        '\ufeff: hi\r\nevent: a\rdata:{"choices":\ndata: [{"delta": {"refusal": "No"}}]}\r\n\r\ndata: [DONE]\n\n'
    )
    error = {"error": {"message": "secret", "code": "a", "details": [{"retryDelay": "2s"}]}}
    for headers in ["429", "503\r\nretry-after: Mon, 01 Jan 2024 00:00:00 GMT", "400\nretry-after-ms: 5"]:
        yield parts([error], f"HTTP {headers}\r\n")


def media():
    from PIL import Image

    def chunk(name, data):
        return name + struct.pack("<I", len(data)) + data

    extensible = struct.pack("<HHIH", 22, 24, 3, 1) + bytes.fromhex("000000001000800000aa00389b71")
    for tag, channels, bits, more in [(1, 1, 8, b""), (1, 2, 16, b""), (3, 1, 32, b""), (0xFFFE, 2, 24, extensible)]:
        frame = channels * bits // 8
        layout = chunk(b"fmt ", struct.pack("<HHIIHH", tag, channels, 8000, 8000 * frame, frame, bits) + more)
        yield parts("wav", chunk(b"RIFF", b"WAVE" + layout + chunk(b"LIST", b"ab") + chunk(b"data", bytes(range(48)))))

    exif = Image.Exif()
    exif[0x112] = 6
    for mode, kind in [("RGB", "JPEG"), ("CMYK", "JPEG"), ("RGBA", "PNG"), ("P", "PNG"), ("I;16", "PNG")]:
        Image.new(mode, (5, 3)).save(file := io.BytesIO(), kind, exif=exif)
        yield parts("image", file.getvalue())
    for kind in ["WEBP", "GIF"]:
        Image.new("RGBA", (5, 3)).save(file := io.BytesIO(), kind, exif=exif, comment=b"a")
        yield parts("image", file.getvalue())

    prose = "Café au lait, e.g. two. 한국어 문장입니다。ไทย 😀 " * 3
    yield parts("a.txt", f"{prose}\r\n\r\n{prose}".encode("utf-16"))
    yield parts("a.txt", "Déjà vu – twice.".encode("utf-8-sig"))
    yield parts("a.md", f"---\na: b\n---\n# A #\nB\n--\n- [c](d) *{prose}*\n\n```c\n# e\n```\n<!-- f -->\n|g|h|\n|-|-|")
    body = f"<h2 id='>'>A &amp; &#x41;&eacute;</h2><p>{prose}<br><pre> b\n</pre><table><tr><td>c</table><!-- d -->"
    yield parts("a.html", f"<!doctype html><meta charset=utf-8><title>T</title><script>'<p>'</script>{body}")
    yield parts(
        "a.srt", "1\n00:00:01,000 --> 00:00:02,000\n<i>Hi</i> {\\an8}there\n\n2\n01:00:03,000 --> 01:00:04,000\nB"
    )
    yield parts("a.vtt", f"WEBVTT\n\nNOTE a\n\n00:01.000 --> 00:02.000 line:0\n<v Ann>{prose}&lt;")
    yield parts("a.csv", 'sep=;\nStock\n\nname;count\n"a ""b""\nc";1,5\nd;2\n')
    yield parts(
        "a.html", "<style>.a{display:none}</style><p class=a>b<table><tr><th colspan=2>c<tr><td rowspan=2>d<td>"
    )
    yield from packages()


def packages():
    def related(target):
        return f'<r><Relationship Id="a" Target="{target}"/></r>'

    run = '<p><pPr><pStyle val="h"/></pPr><r><rPr><vanish val="0"/></rPr><t>Text</t><tab/></r></p>'
    body = f'{run}<tbl><tr><tc><tcPr><gridSpan val="2"/></tcPr>{run}</tc><tc/></tr></tbl>'
    styles = '<s><style styleId="h"><name val="heading 2"/></style></s>'
    yield parts("a.docx", "word/document.xml", f"<d>{body}</d>", "word/styles.xml", styles)
    title = f'<sp><nvSpPr><nvPr><ph type="title"/></nvPr></nvSpPr>{run}</sp>'
    slides = {
        "ppt/presentation.xml": '<p><sldIdLst><sldId r:id="a"/></sldIdLst></p>',
        "ppt/_rels/presentation.xml.rels": related("s.xml"),
        "ppt/s.xml": f"<s><cSld><spTree>{title}{body}</spTree></cSld></s>",
    }
    cells = '<c r="A2" t="s"><v>0</v></c><c r="C2" s="0"><v>45000.5</v></c><c s="1"><v>0.5</v></c><c t="b"><v>1</v></c>'
    formats = '<numFmts><numFmt numFmtId="200" formatCode="[h]:mm"/></numFmts>'
    workbook = {
        "xl/workbook.xml": '<w><workbookPr date1904="1"/><sheets><sheet name="S" r:id="a"/></sheets></w>',
        "xl/_rels/workbook.xml.rels": related("s.xml"),
        "xl/sharedStrings.xml": "<s><si><t>Text</t></si></s>",
        "xl/styles.xml": f'<s>{formats}<cellXfs><xf numFmtId="22"/><xf numFmtId="200"/></cellXfs></s>',
        "xl/s.xml": f'<s><sheetData><row r="2">{cells}</row></sheetData><mergeCells><mergeCell ref="A2:B3"/>'
        "</mergeCells></s>",
    }
    book = {
        "META-INF/container.xml": '<c><rootfiles><rootfile full-path="b.opf"/></rootfiles></c>',
        "b.opf": '<p><manifest><item id="a" href="c%20.xhtml"/></manifest><spine><itemref idref="a"/></spine></p>',
        "c .xhtml": "<h1>Text</h1>",
    }
    for name, files in {"a.pptx": slides, "a.xlsx": workbook, "a.epub": book}.items():
        yield parts(name, *(text for file in files.items() for text in file))
    table = '<table><table-row><table-cell number-columns-repeated="2"><p>a<s/>b</p></table-cell></table-row></table>'
    yield parts("a.odt", "content.xml", f'<d><body><h outline-level="2">Text</h>{table}</body></d>')


def reply():
    kinds = {"a": {"type": "string"}, "b": {"type": "array"}, "c": {}}
    tools = [{"name": "f", "parameters": {"type": "object", "properties": kinds}}]
    arguments = '{"a": "é\\n", "b": [1.5e3, null], "c": {"d": true}}'
    calls = {
        '<tool_call>\n{"name": "called", "arguments": ': f"{arguments}}}\n</tool_call>",
        "<tool_call>\n<function=called>\n": "<parameter=a>\né\n</parameter>\n<parameter=b>\n[1]\n</parameter>\n"
        "</function>\n</tool_call>",
        "<|tool_call_start|>[called(": "a='é\\x41', b=[1.5, None], c={'d': True}), f()]<|tool_call_end|>",
        "<|tool_call>call:called{": 'a:<|"|>é<|"|>,b:[1,null],c:{d:true}}<tool_call|>',
        '{"name": "called", "parameters": ': f"{arguments}}}",
    }
    for start, rest in calls.items():
        yield parts(f"offered returned {start}", tools, f"<think> So </think>\n{start.replace('called', 'f')}{rest}")
    yield parts("", tools, "Some words, and STOP then more")


def stored():
    def edits(*words):
        return {"words": list(words)}

    for name in ["llama", "llama-half", "gemma3", "lfm2"]:
        yield parts(name, {"header": edits([3, 0], [9, 0]), "tokens": edits([1, 5]), "state": edits([7, 0])})
    yield parts("llama", {"header": edits([6, 0], [8, 9])})
    yield parts("calibration 1", edits([30, 0]) | {"target": {"max_handoff": 0.5}})
    yield parts("calibration 2", edits([30, 0]) | {"target": {"max_error": 0.5}})
    yield parts("compiled", edits([7, 0]) | {"size": 409})
    word = [" a", 0.1, 1.9, 0.9]
    yield parts("checkpoint", [[[word, "en", [word, word]]]])
    for file in ["tests/formats/v1/nopal.toml", "examples/device/device.toml"]:
        yield parts("configuration", (ROOT / file).read_text())


def tokenizer():
    def stage(kind, **options):
        return {"type": kind, **options}

    pieces = ["<unk>", "a", "b", "ab", "▁", "▁a", "Ġ", "##b", "é", "<0xC3>", "<0x9F>"]
    vocabulary = {piece: token for token, piece in enumerate(pieces)}
    bpe = stage("BPE", vocab=vocabulary, merges=["a b", ["▁", "a"]], unk_token="<unk>", byte_fallback=True)
    unigram = stage("Unigram", vocab=[[piece, -len(piece)] for piece in pieces], unk_id=0, byte_fallback=True)
    word_piece = stage("WordPiece", vocab=vocabulary, unk_token="<unk>", continuing_subword_prefix="##")
    split = stage("Split", pattern={"Regex": r"(?i:'s)|^\p{L}+|\s+(?!\S)|[^\s\d]{1,3}$"}, behavior="Isolated")
    splits = [split, stage("Digits", individual_digits=True), stage("ByteLevel", add_prefix_space=True)]
    rewrites = [stage("NFC"), stage("Strip", strip_left=True, strip_right=True), stage("Prepend", prepend="▁")]
    rewrites += [stage("Lowercase"), stage("Replace", pattern={"String": " "}, content="▁")]
    bert = stage("BertNormalizer", clean_text=True, handle_chinese_chars=True, lowercase=True)
    # A character map that turns U+0001 into "a".
    mapping = stage("Precompiled", precompiled_charsmap="AAQAAAAAAAABDQAAAAAAgA" + "A" * 1348 + "GEA")
    single = [{"SpecialToken": {"id": "s"}}, {"Sequence": {}}]
    processors = [stage("TemplateProcessing", single=single, special_tokens={"s": {"ids": [11]}})] * 3
    processors += [stage("BertProcessing", cls=["a", 1], sep=["b", 2])]
    pipelines = [
        (bpe, None, stage("Sequence", pretokenizers=splits)),
        (bpe, stage("Sequence", normalizers=rewrites), None),
        (unigram, mapping, stage("Metaspace", replacement="▁", prepend_scheme="first")),
        (word_piece | {"max_input_chars_per_word": 9}, bert, stage("BertPreTokenizer")),
    ]
    added = [{"id": 11, "content": "<s>", "special": True, "lstrip": True, "rstrip": True}]
    added += [{"id": 12, "content": "Ba", "single_word": True}]
    for pipeline, processor in zip(pipelines, processors, strict=True):
        spec = dict(zip(["model", "normalizer", "pre_tokenizer"], pipeline, strict=True))
        for edits in [[], [[-1, 1]]]:
            text = "abab a <s> Ba e\u0301 ß 12 漢\n"
            yield parts(spec | {"added_tokens": added, "post_processor": processor}, edits, text)


def safetensors():
    def header(**shapes):
        entries, end = {}, 0
        for (name, shape), (kind, size) in zip(shapes.items(), [("F32", 4), ("BF16", 2), ("F16", 2)], strict=False):
            start, end = end, end + size * shape[0] * shape[-1]
            entries[name] = {"dtype": kind, "shape": shape, "data_offsets": [start, end]}
        return entries

    weights = header(**{"model.embed_tokens.weight": [4, 2], "q.weight": [2, 2], "conv.weight": [2, 1, 3]})
    factors = [
        {"base_model.model.q.lora_A.weight": [1, 2], "q.lora_B.weight": [2, 1]},
        {"model.embed_tokens.lora_embedding_A": [1, 4], "model.embed_tokens.lora_embedding_B": [2, 1]},
    ]
    adapter = {"peft_type": "LORA", "r": 1, "lora_alpha": 2, "rank_pattern": {"q|k.*": 1}, "use_rslora": True}
    settings = {"chat_template": [{"name": "default", "template": "Hi"}], "eos_token": {"content": "a"}}
    card = "---\nlicense: other\nlicense_name:\n- a\n---\n"
    yield parts(weights, {"tie_word_embeddings": True}, header(**factors[0]), adapter, settings, {"a_token": "a"}, card)
    index = {"weight_map": dict.fromkeys(weights, "shard.safetensors")}
    yield parts("", {}, header(**factors[1]), adapter, "", "", "", index, weights)
    text = json.dumps(weights).encode()
    yield parts(struct.pack("<Q", len(text)) + text + bytes(52), {}, header(**{"q.weight": [2, 2]}), adapter)

    # PyTorch's older format: five pickles, of which the last two describe the tensors and name their storages.
    storage = b"(U\x07storagectorch\nFloatStorage\nU\x010U\x03cpuK\x04tQ"
    tensor = b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + b"K\x00K\x02K\x02\x86K\x01K\x02\x86tR"
    pickles = b"N.N.N.}U\x01w" + tensor + b"s.]U\x010a." + struct.pack("<Q", 4) + bytes(16)
    pieces = b"".join(b"\n%c\n%c%s" % (len(piece) + 2, len(piece), piece) for piece in (b"<s>", b"a", b"aa"))
    vocabularies = [
        [pieces + b"\x12\x02\x18\x02"],
        ["", {"a": 0, "aa": 1}, "a a\n"],
        ["", "", "", "[CLS]\n[SEP]\n[UNK]"],
    ]
    for files in vocabularies:
        yield parts("", {"model_type": "gpt2"}, *[""] * 7, pickles, *files)


def gguf_file(keys, tensors):
    kinds = {bool: (7, "?"), int: (4, "I"), float: (6, "f"), str: (8, ""), list: (9, "")}

    def packed(value):
        if isinstance(value, list):
            return struct.pack("<IQ", kinds[type(value[0])][0], len(value)) + b"".join(map(packed, value))
        if isinstance(value, str):
            return struct.pack("<Q", len(value.encode())) + value.encode()
        return struct.pack("<" + kinds[type(value)][1], value)

    head = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys))
    head += b"".join(packed(key) + packed(kinds[type(value)][0]) + packed(value) for key, value in keys.items())
    for place, (name, (kind, *shape)) in enumerate(tensors.items()):
        head += packed(name) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, kind, 224 * place)
    return head + bytes(-len(head) % 32) + b"<" * 224 * len(tensors)


def gguf():
    common = {"block_count": 2, "context_length": 8, "embedding_length": 8, "feed_forward_length": 8}
    common |= {"attention.head_count": 2, "attention.layer_norm_rms_epsilon": 1e-5}
    window = {"attention.sliding_window": 4, "attention.sliding_window_pattern": [True, False]}
    architectures = {
        "llama": {"rope.scaling.factor": 2.0},
        "qwen3": {"attention.key_length": 4},
        "gemma3": window,
        "gemma4": window | {"attention.key_length_swa": 2, "attention.head_count_kv": [1, 2]},
        "lfm2": {"attention.head_count_kv": [0, 1], "shortconv.l_cache": 3},
    }
    words = {"tokens": ["a", "b", "ab", "<eos>"], "token_type": [1, 1, 1, 3], "bos_token_id": 3, "eos_token_id": 3}
    tokenizers = [{"model": "llama", "scores": [0.0] * 4}, {"model": "gpt2", "pre": "qwen2", "merges": ["a b"]}]
    for number, (name, own) in enumerate(architectures.items()):
        keys = {"general.architecture": name} | {f"{name}.{key}": value for key, value in (common | own).items()}
        keys |= {f"tokenizer.ggml.{key}": value for key, value in (words | tokenizers[number % 2]).items()}
        tensors = {"token_embd.weight": (1, 8, 4), "blk.0.attn_q.weight": (2, 32, 4), "blk.0.attn_k.bias": (0, 4)}
        tensors |= {"rope_freqs.weight": (0, 2), "output.weight": (10 + number, 256, 1)}
        yield gguf_file(keys, tensors)
    first, second = {"split.count": 2, "split.no": 0}, {"split.count": 2, "split.no": 1}
    yield parts(gguf_file(keys | first, tensors), gguf_file(second, {"blk.1.attn_norm.weight": (30, 8)}))


def schema():
    schemas = [*load("text/grammar/test_schemas.py")["SCHEMAS"].values()]
    schemas += [tool["function"]["parameters"] for tool in load("text/grammar/test_tools.py")["TOOLS"]]
    schemas += [{"$id": "a:/b/", "$defs": {"c": {"$id": "c", "$anchor": "d", "pattern": "e"}}, "$ref": "c#d"}]
    return [parts(each, '{"n[5,\\u-1.e{' + "a" * number) for number, each in enumerate(schemas)]


CHAT = "{% for m in messages %}<|en|>{{ m.content if m.content is string else '<image>' }}{% endfor %}"


def request():
    cases = load("text/grammar/test_tools.py")
    tools, chat = cases["TOOLS"][::2], cases["chat_with"](cases["CALLS"][1:2], json.dumps)
    question = [{"role": "system", "content": [{"type": "text", "text": "<|en|>"}]}, {"role": "user", "content": "é"}]
    sampling = {"temperature": 1.5, "top_k": 9, "top_p": 0.9, "min_p": 0.1, "repetition_penalty": 1.2, "seed": 1}
    yield parts({"prompt": "ab ab ab", "stop": ["a.", "é"], "logprobs": 2, "presence_penalty": 1} | sampling, "")
    yield parts({"messages": question, "schema": {"type": "array"}, "thinking": True, "strict": True}, CHAT + "<think>")
    yield parts({"messages": chat, "tools": tools, "max_tools": 1, "tool_choice": "required"}, CHAT)
    yield parts({"messages": chat, "router": {"mode": "hybrid", "keep_local": ["a+b"], "retract": True}}, CHAT)
    yield parts({"messages": [*chat, {"role": "user", "content": "x" * 999}], "tools": tools, "stop": "a"}, CHAT)
    # Each shows just enough of a syntax to be taken for it.
    for call in [
        '<tool_call>\n{"name": "called", "arguments": ',
        "<tool_call>\n<function=called>\n",
        "<|tool_list_start|>",
    ]:
        choice = {"type": "function", "function": {"name": "weather.get"}}
        yield parts({"messages": chat, "tools": tools, "tool_choice": choice}, f"offered returned {call}{CHAT}")
    form = {"type": "json_schema", "json_schema": {"schema": {"type": "object"}}}
    yield parts({"model": "", "messages": question, "response_format": form, "n": 2, "logprobs": True}, CHAT)
    yield parts({"model": "", "messages": chat, "tools": tools, "stream_options": {}, "reasoning_effort": "low"}, CHAT)
    yield parts({"model": "", "prompt": ["a", "b"], "echo": True, "seed": -1}, "")
    call = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{"}
    items = [question[1], call, {"type": "function_call_output", "call_id": "c", "output": []}]
    yield parts({"model": "responses", "input": items, "text": {"format": {"type": "json_object"}}}, CHAT)
    blocks = [{"type": "tool_use", "id": "c", "name": "f", "input": {}}, {"type": "tool_result", "tool_use_id": "c"}]
    turns = [{"role": role, "content": [block]} for role, block in zip(["assistant", "user"], blocks, strict=True)]
    yield parts({"model": "anthropic", "messages": turns, "tools": [{"name": "f", "input_schema": {}}]}, CHAT)
    yield parts({"model": "ollama", "prompt": "a", "format": "json", "think": "low", "options": {"top_k": -1}}, CHAT)
    yield b'--b\r\nContent-Disposition: form-data; filename="a;\\"b"; name=file\r\n\r\nRIFF\r\n--\r\n--b--\r\n'


def cact():
    def model(family, storage, **components):
        metadata = {"family": family, "parameters": 1, "quality": {"kl": 0.1}, "components": components}
        edits = {"fill": {"nothing": 0x7FC00000}, "tensors": [[-1, 0]], "directory": [[15, 0]], "header": [[12, 0]]}
        return parts(metadata, edits | storage, CHAT)

    def language(config):
        return {"config": config, "end_tokens": [264], "special_tokens": {}}

    sizes = {"hidden_size": 16, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    text = sizes | {"vocab_size": 280, "max_position_embeddings": 300, "num_key_value_heads": 1}
    window = {"num_hidden_layers": 2, "sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]}
    scaling = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
    families = {
        "llama": {"rope_scaling": scaling | {"original_max_position_embeddings": 8}},
        "qwen2": window,
        "qwen3": {"head_dim": 6, "rope_scaling": {"rope_type": "divisors", "divisors": [1, 2, 3]}},
        "gemma3_text": window | {"head_dim": 4, "final_logit_softcapping": 4},
        "gemma4_text": window | {"head_dim": 4, "global_head_dim": 8, "hidden_size_per_layer_input": 4},
        "lfm2": {"num_hidden_layers": 2, "full_attn_idxs": [0], "conv_bias": True, "block_multiple_of": 4},
    }
    families["gemma4_text"] |= {"vocab_size_per_layer_input": 280, "num_kv_shared_layers": 0}
    for bits, (name, own) in zip([16, 2, 3, 4, 6, 8], families.items(), strict=True):
        storage = {"bits": {"matrix": bits}, "mix": {"proj.weight matrix": bits % 3}, "reference": bits == 3}
        yield model(name, storage, language=language(text | own | {"model_type": name}))

    delta = {"num_hidden_layers": 2, "head_dim": 8, "layer_types": ["linear_attention", "full_attention"]}
    delta |= {"linear_num_key_heads": 1, "linear_num_value_heads": 2}
    delta |= {"linear_key_head_dim": 4, "linear_value_head_dim": 16}
    experts = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
    yarn = {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 8}
    long_rope = {"rope_type": "longrope", "short_factor": [1] * 4, "long_factor": [2] * 4}
    for name, own in {
        "qwen3_5_text": delta,
        "qwen3_moe": experts | {"head_dim": 4},
        "lfm2_moe": experts
        | {"num_hidden_layers": 2, "layer_types": ["conv", "full_attention"], "num_dense_layers": 1},
        "lfm3": window | {"head_dim": 8, "layer_types": ["conv", "sliding_attention"]},
        "phi3": {"rope_parameters": long_rope, "original_max_position_embeddings": 200},
        "smollm3": {"rope_parameters": yarn, "no_rope_layers": [1]},
    }.items():
        yield model(name, {"bits": {"matrix": 4}}, language=language(text | own | {"model_type": name}))

    encoder = sizes | {"image_size": 8, "patch_size": 2, "num_patches": 16}
    tiling = {"size": {"longest_edge": 16}, "max_image_size": {"longest_edge": 8}, "tile_size": 8, "max_tiles": 2}
    tiling |= {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "min_image_tokens": 1, "max_image_tokens": 4}
    for name in ["idefics3", "lfm2_vl"]:
        config = {"model_type": name, "vision_config": encoder, "text_config": sizes, "projector_hidden_size": 8}
        vision = {"config": config, "preprocessor": tiling | {"encoder_patch_size": 2}}
        yield model(name, {}, language=language(text | {"model_type": "llama"}), vision=vision)

    usage = {"max_tokens": 6, "lower_case": True, "pooling": "mean", "normalize": True}
    usage |= {"prompt": "", "query_prompt": "", "passage_prompt": ""}
    for name in ["roberta", "mpnet"]:
        yield model(name, {"bits": {"matrix": 5}}, embedding=usage | {"config": text | {"model_type": name}})

    conformer = sizes | {"num_mel_bins": 8, "subsampling_conv_channels": 4, "conv_kernel_size": 3}
    transducer = {"durations": [0, 2], "num_decoder_layers": 1, "decoder_hidden_size": 4, "blank_token_id": 0}
    for name, own in {"parakeet_ctc": {"pad_token_id": 0}, "parakeet_tdt": transducer}.items():
        yield model(
            name, {}, speech={"config": {"model_type": name, "vocab_size": 9, "encoder_config": conformer} | own}
        )
    whisper = {"num_mel_bins": 8, "d_model": 4, "vocab_size": 280, "max_target_positions": 32}
    for stack in ["encoder", "decoder"]:
        whisper |= {f"{stack}_layers": 1, f"{stack}_attention_heads": 1, f"{stack}_ffn_dim": 4}
    generation = {"suppress_tokens": [1], "begin_suppress_tokens": [264], "alignment_heads": [[0, 0]]}
    yield model("whisper", {}, speech={"config": whisper | {"max_source_positions": 1500}, "generation": generation})


# Each one's inputs, and the folders whose string literals are the words that it knows.
HARNESSES = {
    "cact": (cact, ["models/language", "models/embedding", "models/speech", "models/vision"]),
    "events": (events, ["router/cloud"]),
    "gguf": (gguf, ["convert/sources"]),
    "jinja": (jinja, ["text/jinja"]),
    "media": (media, ["retrieval", "media"]),
    "reply": (reply, ["text/chat"]),
    "request": (request, ["engine/chat", "sdk/c", "text/grammar", "text/chat", "tools/server/api"]),
    "safetensors": (safetensors, ["convert/sources"]),
    "schema": (schema, ["text/grammar"]),
    "stored": (stored, ["host/config", "router", "engine"]),
    "tokenizer": (tokenizer, ["text/tokenizer"]),
}


def dictionary(folders):
    sources = "".join(path.read_text() for folder in folders for path in (ROOT / folder).rglob("*.cpp"))
    words = {word for word in re.findall(r'"((?:[^"\\\n]|\\.)*)"', sources) if re.fullmatch(r"[!#-\[\]-~]{2,40}", word)}
    return "".join(f'"{word}"\n' for word in sorted(words) if not word.endswith(".h"))


def main(name, folder):
    make, sources = HARNESSES[name]
    (folder / "seeds").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(make()):
        (folder / "seeds" / str(number)).write_bytes(seed)
    (folder / "dictionary").write_text(dictionary(sources))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

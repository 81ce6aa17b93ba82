// What --help ends with. The models have their short names from the catalog.
#pragma once

#include <string_view>

namespace nopal::cli {

// The first word is the command. The general help shows the first few.
constexpr std::size_t kGeneralExamples = 4;
constexpr std::string_view kExamples[] = {
    R"(run smollm2-135m -p "Why is the sky blue?")",
    "transcribe whisper-base lecture.m4a --format srt",
    "serve smollm2-135m --port 8080",
    "list --catalog",
    R"(run smollm2-360m --rag ./notes -p "When is the exam?")",
    R"(run smolvlm-256m --image cat.jpg -p "What is this?")",
    "transcribe whisper-tiny --mic",
    "embed minilm --file sentences.txt --json",
    R"(search ./notes "date of the exam" --top 3)",
    "calibrate smollm2-360m --data questions.jsonl --max-handoff 0.3",
    "convert HuggingFaceTB/SmolLM2-135M-Instruct -o model.cact --bits 3.26",
    "download whisper-base",
    "remove whisper-base",
    "remove smollm3-3b --source",
    "inspect model.cact --tensors",
    "optimize smollm2-135m",
    "verify model.cact",
    "tokenize model.cact --file prompt.txt",
    "template model.cact --messages chat.json",
    "score model.cact --ids ids.json --logits logits.npy",
    "benchmark model.cact --prefill 512 --decode 128",
    "backends --plugin-dir /opt/vendor/nopal",
    "plan model.cact --config nopal.toml",
    "compile model.cact --backend qnn --config phone.toml -o model.compiled",
    "check-plugin libnopal_example.so",
    R"(route smollm2-360m --config nopal.toml -p "What is 17 * 23?")",
    "check-config --config device.toml",
    "prepare --config device.toml --home image/home",
    "doctor --config device.toml",
};

}  // namespace nopal::cli

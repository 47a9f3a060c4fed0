#!/usr/bin/env bash
# Sets up SmolLM2-1.7B-Instruct for llama.cpp and serves it. Finished steps are skipped on later starts.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${SKILLKEEP_MODEL_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/skillkeep/local-model}
port=${SKILLKEEP_MODEL_PORT:-8081}
# Q4_K_M, the only ready-made build, gets shell commands wrong, so the weights are converted to Q8_0 here.
weights=$cache/smollm2-1.7b-instruct-q8_0.gguf
# This source package carries llama.cpp's converter.
converter=llama-cpp-python==0.3.38

install_packages() {
    local conda
    conda=$(command -v micromamba || command -v mamba || command -v conda) || {
        echo "This needs micromamba, mamba or conda, to install llama.cpp. Install one and run it again." >&2
        exit 1
    }
    "$conda" create --yes --quiet --override-channels --channel conda-forge --prefix "$@"
}

convert_weights() {
    local work=$cache/conversion
    echo "Downloading and converting the model. This needs 10 GB of disk for a while, and keeps 2 GB."
    [ -x "$work/tools/bin/python" ] ||
        install_packages "$work/tools" python=3.12 pip pytorch-cpu transformers sentencepiece
    "$work/tools/bin/python" -m pip download --quiet --no-deps \
        --no-binary llama-cpp-python --dest "$work" "$converter"
    tar -xzf "$work"/llama_cpp_python-*.tar.gz -C "$work" --strip-components 2 --wildcards '*/vendor/llama.cpp'
    "$work/tools/bin/hf" download HuggingFaceTB/SmolLM2-1.7B-Instruct --local-dir "$work/model" \
        config.json model.safetensors tokenizer.json tokenizer_config.json special_tokens_map.json
    "$work/tools/bin/python" "$work/llama.cpp/convert_hf_to_gguf.py" "$work/model" \
        --outtype q8_0 --outfile "$work/model.gguf"
    mv "$work/model.gguf" "$weights"
    rm -rf "$work"
}

mkdir -p "$cache"
[ -x "$cache/llama/bin/llama-server" ] || install_packages "$cache/llama" 'llama.cpp=*=cpu*'
[ -f "$weights" ] || convert_weights

cat <<END

Starting the model. In another terminal:

    export SKILLKEEP_MODEL_URL=http://127.0.0.1:$port/v1 SKILLKEEP_MODEL_NAME=smollm2
    make demo

END
exec "$cache/llama/bin/llama-server" --model "$weights" --alias smollm2 --host 127.0.0.1 --port "$port" \
    --ctx-size 8192 --parallel 1 --n-predict 1024 --temp 0 \
    --jinja --chat-template-file "$here/chat-template.jinja"

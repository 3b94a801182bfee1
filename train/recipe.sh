#!/usr/bin/env bash
# The stages that made the shipped weights: train/recipe.sh DATA RUNS
# DATA holds CelebAMask-HQ, LFW, FER+ and RAVDESS. A repeat resumes. See docs/training.md.
set -euo pipefail
data=$1 runs=$2
run() { python -m train "$1" --data "$data" --out "$runs/$2" "${@:3}"; }
student=(--lr 4e-3 --optimiser muon --compile)

run parts parts-vit --arch vit --steps 792
run parts parts-wide --teacher "$runs/parts-vit" --steps 11293 --batch 256 "${student[@]}"
[ -f "$runs/parts-slim/parts.safetensors" ] || run slim parts-slim --init "$runs/parts-wide" --steps 1000
run parts parts-guide --arch guide --init "$runs/parts-wide" --teacher "$runs/parts-wide" --size 224 --steps 994
run parts parts --polish --invent --init "$runs/parts-slim" --size 224 --steps 4439 --batch 32 \
  --teacher "$runs/parts-wide" --teacher "$runs/parts-guide" --lr 1.2e-3 --optimiser muon --compile

run expression expression-vit --arch vit --steps 965
run expression expression --teacher "$runs/expression-vit" --steps 6503 --batch 512 "${student[@]}"

cp "$runs/parts/parts.safetensors" "$runs/expression/expression.safetensors" assets/
python -m export onnx

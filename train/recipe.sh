#!/usr/bin/env bash
# The stages that made the shipped weights: train/recipe.sh DATA RUNS
# DATA holds CelebAMask-HQ, LFW, FER+ and RAVDESS. A repeat resumes. See docs/training.md.
set -euo pipefail
data=$1 runs=$2
run() { python -m train "$1" --data "$data" --out "$runs/$2" "${@:3}"; }

run parts parts-teacher --arch teacher --steps 1209 --batch 64
run parts parts-1 --teacher "$runs/parts-teacher" --steps 3468 --batch 128 --lr 4e-3 --compile
run parts parts-2 --teacher "$runs/parts-teacher" --init "$runs/parts-1" --size 224 --steps 8113 \
  --batch 192 --lr 3e-3 --class-weight eyes=0.68 --seed 1 --compile
run parts parts --teacher "$runs/parts-2" --init "$runs/parts-2" --steps 1176 --batch 32 \
  --lr 3e-4 --class-weight eyes=0.72 --seed 2

run expression expression-teacher-1 --arch teacher --steps 1364 --batch 256
run expression expression-1 --teacher "$runs/expression-teacher-1" --steps 1850 --batch 512
run expression expression-teacher-2 --arch teacher --init "$runs/expression-teacher-1" \
  --steps 689 --lr 6e-4 --seed 1
run expression expression --teacher "$runs/expression-teacher-2" --init "$runs/expression-1" \
  --steps 6637 --batch 512 --lr 3e-3 --seed 1 --compile

cp "$runs/parts/parts.safetensors" "$runs/expression/expression.safetensors" assets/
python -m export onnx

# The suite behind this folder's run and weights. Its images are those that tests/study.py draws.
name: stored
data: {use: folder, size: [12, 16], test_share: 0.6, validation_share: 0}
models:
  - {use: linear, train: {epochs: 3, best_by: last}}
explainers: [saliency, random]
metrics: [lipschitz, {use: deletion, steps: 4}]

# HAM10000 within an hour on two cores: a short training recipe, and 20 test images a class.
name: ham10000
seed: 0

data:
  use: ham10000
  size: [150, 200]
  per_class: 20

models:
  - use: paper_cnn
    normalize: {mean: [0.76, 0.55, 0.57], std: [0.14, 0.15, 0.17]}
    train:
      epochs: 12
      per_class: 200   # A balanced subset, drawn anew for each epoch.
      batch_size: 16
      learning_rate: 5e-4
      schedule: cosine
      warmup: 0.1
      augment: {flips: true}

explainers:
  - integrated_gradients
  - lime
  - kernel_shap
  - grad_cam
  - constant
  - random
  - blurred_random
  - edges
  - centre

metrics:
  - lipschitz
  - lipschitz_raw
  - stability
  - stability_rank
  - fidelity
  - fidelity_heldout
  - {use: deletion, steps: 20}
  - {use: insertion, steps: 20}
  - faithfulness_correlation
  - {use: max_sensitivity, samples: 2}   # Each sample runs every explainer again.
  - pointing_game
  - relevance_mass
  - sparseness
  - complexity
  - random_logit
  - completeness

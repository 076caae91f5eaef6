# HAM10000 within an hour on two cores: a short training recipe, and 20 test images a class.
name: ham10000
seed: 0

data:
  use: ham10000
  size: [150, 200]
  per_class: 20

models:
  - use: paper_cnn
    train: {epochs: 10, per_class: 200, schedule: cosine, warmup: 0.05, augment: {flips: true}}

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
  - deletion
  - insertion
  - faithfulness_correlation
  - {use: max_sensitivity, samples: 2}   # Each sample runs every explainer again.
  - pointing_game
  - relevance_mass
  - sparseness
  - complexity
  - random_logit
  - completeness

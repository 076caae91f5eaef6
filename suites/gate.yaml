# A suite for every build: few images, and metrics that each catch a different fault.
# Copy it, and put in your own data, model and explainers.
name: gate
seed: 0

data:
  use: ham10000
  size: [150, 200]
  per_class: 10

models:
  - use: paper_cnn
    train: {epochs: 10, per_class: 200, schedule: cosine, warmup: 0.05, augment: {flips: true}}

explainers: [integrated_gradients, grad_cam]

metrics:
  - completeness   # The map no longer adds up, as with too few steps.
  - random_logit   # The map ignores its target.
  - deletion       # The map points at what the model does not use.
  - insertion

gate:
  inconclusive: warn
  accuracy: 0.02

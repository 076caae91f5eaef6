# The first study in small: generated lesions, so nothing is downloaded.
name: demo
seed: 0

data:
  use: synthetic
  images: 600
  size: [48, 64]
  per_class: 10

models:
  - use: paper_cnn
    train: {epochs: 4, batch_size: 16}

explainers: [integrated_gradients, lime, constant, random, blurred_random, edges, centre]

metrics:
  - lipschitz
  - lipschitz_raw
  - stability
  - stability_rank
  - fidelity
  - fidelity_heldout
  - sparseness
  - complexity
  - pointing_game
  - relevance_mass

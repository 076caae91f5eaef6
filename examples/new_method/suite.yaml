name: new-method
data: {use: synthetic, size: [24, 32], per_class: 4}
models:
  - {use: paper_cnn, train: {epochs: 4}}
explainers:
  - blur_path.py:blur_path
  - {use: blur_path.py:blur_path, name: blur_path_2_steps, steps: 2}
  - integrated_gradients
  - blurred_random
  - edges
metrics: [deletion, fidelity_heldout, completeness, lipschitz]

# The project's own gate. Its images and weights come from integers, so every machine has the same.
name: pinned
data: {use: folder, size: [16, 16], split: none}
models: [net.py:net]
explainers:
  - integrated_gradients
  - saliency
  - grad_cam
  - {use: occlusion, window: 4, stride: 4}
metrics: [completeness, random_logit, deletion, lipschitz, sparseness]
gate:
  inconclusive: fail
  accuracy: 0.35 # Ten images a class can vouch for no less. The test checks that no prediction changes.
  passes: 0.2
  floors:
    - {metric: completeness, at: 0.01, explainers: [integrated_gradients]}

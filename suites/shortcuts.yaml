# The audit, where the truth is known. Every image has hair and a dark rim. In training and validation
# images the hair's direction gives the class away, and in test images it says nothing. One network learns
# that shortcut. Its twin is trained on turned images, so it cannot, and has to read the lesion's colour.
# So expect a warning that `shortcut` is near chance: on the test images it is.
name: shortcuts
seed: 0

data:
  use: synthetic
  images: 1000
  class_count: 2
  size: [32, 32]
  contrast: 0.3  # colours that are hard to tell apart make the shortcut tempting
  artefacts: [hair, rim]
  shortcut: hair
  per_class: 20

models:
  - use: small_cnn
    name: shortcut
    train: {epochs: 10, learning_rate: 0.003, schedule: cosine}
  - use: small_cnn
    name: honest
    train: {epochs: 10, learning_rate: 0.003, schedule: cosine, augment: {rotation: 180}}

explainers:
  - saliency
  - input_x_gradient
  - integrated_gradients
  - shap_gradient
  - grad_cam
  - lime
  - {use: occlusion, window: 4, stride: 2}
  - edges
  - random

metrics: [hair_over_lesion, hair_beside_lesion, dark_rim, healthy_skin]

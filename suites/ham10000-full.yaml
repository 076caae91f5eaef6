# Every explainer against every metric on HAM10000, with a CNN, a ResNet and a ViT. Meant for a GPU.
name: ham10000-full
seed: 0

data:
  use: ham10000
  size: [150, 200]
  per_class: 20

models:
  - use: paper_cnn
    train: {epochs: 100, schedule: cosine, class_weights: inverse_sqrt, augment: true}
  - use: timm:resnet18
    name: resnet18
    train: &fine_tuning
      {epochs: 15, learning_rate: 1e-4, schedule: cosine, warmup: 0.05, class_weights: inverse_sqrt, augment: true}
  - use: timm:vit_tiny_patch16_224
    name: vit_tiny
    train: *fine_tuning

explainers: all
metrics: all

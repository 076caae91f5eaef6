# The second study in full. It trains 25 networks (five backbones, each on four folds and then on all), so it
# needs a GPU. Give your copy of ISIC with --data, or agree to 34 GB with --set data.download=true.
name: isic-ensemble
seed: 0
target: label  # so that all models' maps of an image explain one class

data:
  use: isic
  size: [224, 224]
  preprocess: [enhance, centre_crop]
  per_class: 50

models:
  - use: timm:vgg19.tv_in1k
    name: vgg19
    head: [256]
    train: &recipe
      epochs: 1000
      patience: 100
      best_by: accuracy
      batch_size: 64
      learning_rate: 0.0001
      l1: 0.00001
      l2: 0.0001
      augment: {flips: true, rotation: 90, zoom: 0.3, shear: 0.1, shift: 0.1}
      folds: 4
  - {use: "timm:resnet50.a1_in1k", name: resnet50, head: [256], train: *recipe}
  - {use: "timm:resnet101.a1_in1k", name: resnet101, head: [256], train: *recipe}
  - {use: "timm:densenet121.ra_in1k", name: densenet121, head: [256], train: *recipe}
  - {use: "timm:inception_v3.tv_in1k", name: inception_v3, head: [256], train: *recipe}
  - use: ensemble
    name: hard
    fusion: hard
    members: &members [vgg19, resnet50, resnet101, densenet121, inception_v3]
    select: 3
    explain: false
  - {use: ensemble, name: soft, fusion: soft, members: *members, select: 3, explain: false}
  - {use: ensemble, name: max, fusion: max, members: *members, select: 3, explain: false}
  - {use: ensemble, name: accuracy, fusion: accuracy, members: *members, select: 3, explain: false}
  - {use: ensemble, name: tanh_all, fusion: tanh_all, members: *members, select: 3, explain: false}
  - {use: ensemble, name: tanh, fusion: tanh, members: *members, select: 3}

explainers: [shap_gradient, edges, centre]

metrics: [hair_over_lesion, hair_beside_lesion, dark_rim, healthy_skin]

published:
  source: Perera et al. (2024), doi 10.5220/0012575400003657
  assumptions:
    - The head is one dense layer of 256, with penalties of 1e-5 (L1) and 1e-4 (L2). The study gives no sizes.
    - Contrast 1.5 and brightness −20 are read as clip(1.5 v − 20), and the shear as 0.1 degrees.
    - Every split is pre-processed, and keeps a lesion, a patient and a listed duplicate on one side.
    - The backbones start from timm's ImageNet weights, with the normalisation that those expect.
    - Cross-validation picks the members and validation data weighs them. The study weighed them on test data.
  classification:
    vgg19: {accuracy: "73.47", precision: "77.68", recall: "66.70", f1: "71.77", auc: ".82"}
    resnet50: {accuracy: "77.35", precision: "68.87", recall: "94.54", f1: "79.69", auc: ".82"}
    resnet101: {accuracy: "80.91", precision: "82.53", recall: "78.11", f1: "80.26", auc: ".90"}
    densenet121: {accuracy: "83.90", precision: "81.09", recall: "87.92", f1: "84.37", auc: ".91"}
    inception_v3: {accuracy: "81.40", precision: "81.63", recall: "80.49", f1: "81.06", auc: ".89"}
    hard: {accuracy: "84.09", precision: "85.49", recall: "81.68", f1: "83.54", auc: ".91"}
    soft: {accuracy: "85.61", precision: "87.06", recall: "83.27", f1: "85.12", auc: ".91"}
    max: {accuracy: "85.02", precision: "86.67", recall: "82.38", f1: "84.47", auc: ".91"}
    accuracy: {accuracy: "85.46", precision: "86.94", recall: "83.07", f1: "84.96", auc: ".92"}
    tanh_all: {accuracy: "85.46", precision: "86.94", recall: "83.07", f1: "84.96", auc: ".92"}
    tanh: {accuracy: "85.80", precision: "86.58", recall: "84.36", f1: "85.46", auc: ".93"}

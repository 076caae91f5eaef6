# The second study for a CPU and a partial copy of ISIC: its tables, and whichever images you have.
#   bench run isic-ensemble-small --data ISIC_FOLDER --data HAM10000_FOLDER
name: isic-ensemble-small
seed: 0
target: label  # so that all models' maps of an image explain one class

data:
  use: isic
  missing: skip
  limit: 1200
  size: [160, 160]
  preprocess:
    # For images 200 pixels wide. The study's 25 is about as strong at 600, and here it would bury them in noise.
    - {use: enhance, sharpness: 3.7}
    - centre_crop
  per_class: 10

# With frozen backbones and no augmentation, each image goes through each backbone once.
models:
  - use: timm:resnet50.a1_in1k
    name: resnet50
    head: [256]
    train: &recipe
      freeze: true
      epochs: 60
      patience: 15
      best_by: loss
      batch_size: 64
      learning_rate: 0.0003
      l1: 0.00001
      l2: 0.0001
  - {use: "timm:densenet121.ra_in1k", name: densenet121, head: [256], train: *recipe}
  - {use: "timm:inception_v3.tv_in1k", name: inception_v3, head: [256], train: *recipe}
  - {use: ensemble, name: hard, fusion: hard, members: &members [resnet50, densenet121, inception_v3], explain: false}
  - {use: ensemble, name: soft, fusion: soft, members: *members, explain: false}
  - {use: ensemble, name: max, fusion: max, members: *members, explain: false}
  - {use: ensemble, name: accuracy, fusion: accuracy, members: *members, explain: false}
  - {use: ensemble, name: tanh_all, fusion: tanh_all, members: *members, explain: false}
  - {use: ensemble, name: tanh, fusion: tanh, members: *members}

explainers:
  - {use: shap_gradient, samples: 32}
  - edges
  - centre

metrics: [hair_over_lesion, hair_beside_lesion, dark_rim, healthy_skin]

published:
  source: Perera et al. (2024), doi 10.5220/0012575400003657
  assumptions:
    - This is a reduced run, with fewer and smaller images, frozen backbones, and no augmentation or folds.
    - The study's three best were ResNet-101, DenseNet-121 and Inception v3. ResNet-50 stands in for the first.
    - Splits keep a lesion, a patient and a listed duplicate on one side.
    - Validation data weighs the members. The study weighed them on test data.
  classification:
    resnet50: {accuracy: "77.35", precision: "68.87", recall: "94.54", f1: "79.69", auc: ".82"}
    densenet121: {accuracy: "83.90", precision: "81.09", recall: "87.92", f1: "84.37", auc: ".91"}
    inception_v3: {accuracy: "81.40", precision: "81.63", recall: "80.49", f1: "81.06", auc: ".89"}
    hard: {accuracy: "84.09", precision: "85.49", recall: "81.68", f1: "83.54", auc: ".91"}
    soft: {accuracy: "85.61", precision: "87.06", recall: "83.27", f1: "85.12", auc: ".91"}
    max: {accuracy: "85.02", precision: "86.67", recall: "82.38", f1: "84.47", auc: ".91"}
    accuracy: {accuracy: "85.46", precision: "86.94", recall: "83.07", f1: "84.96", auc: ".92"}
    tanh_all: {accuracy: "85.46", precision: "86.94", recall: "83.07", f1: "84.96", auc: ".92"}
    tanh: {accuracy: "85.80", precision: "86.58", recall: "84.36", f1: "85.46", auc: ".93"}

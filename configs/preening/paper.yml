# These are the figures that the paper reports, not ours.
# All are fractions, except the times, which are milliseconds on a GTX 1080.
version: 1
title: >-
  Developing and Evaluating Poultry Preening Behavior Detectors
  via Mask Region-Based Convolutional Neural Network
tables:
  - id: "3"
    caption: Depth
    columns: [MIoU, precision, recall, specificity, accuracy, F1, AP11, ms_per_image]
    rows:
      - label: ResNet-18
        config: r18.py
        reported: {MIoU: 0.874, precision: 0.872, recall: 0.871, specificity: 0.967,
                   accuracy: 0.947, F1: 0.871, AP11: 0.836, ms_per_image: 364.8}
      - label: ResNet-34
        config: r34.py
        reported: {MIoU: 0.874, precision: 0.885, recall: 0.862, specificity: 0.970,
                   accuracy: 0.948, F1: 0.873, AP11: 0.831, ms_per_image: 378.4}
      - label: ResNet-50
        config: r50.py
        reported: {MIoU: 0.878, precision: 0.844, recall: 0.853, specificity: 0.957,
                   accuracy: 0.935, F1: 0.849, AP11: 0.814, ms_per_image: 342.9}
      - label: ResNet-101
        config: r101.py
        reported: {MIoU: 0.874, precision: 0.877, recall: 0.884, specificity: 0.967,
                   accuracy: 0.950, F1: 0.881, AP11: 0.835, ms_per_image: 386.0}
      - label: ResNet-152
        config: r152.py
        reported: {MIoU: 0.874, precision: 0.831, recall: 0.901, specificity: 0.951,
                   accuracy: 0.941, F1: 0.865, AP11: 0.857, ms_per_image: 387.7}
      - label: ResNet-1000
        config: r1000.py
        reported: {MIoU: 0.874, precision: 0.845, recall: 0.908, specificity: 0.956,
                   accuracy: 0.946, F1: 0.876, AP11: 0.856, ms_per_image: 393.2}

  - id: "4"
    caption: Pretrained weights
    columns: [MIoU, precision, recall, specificity, accuracy, F1, AP11, ms_per_image]
    rows:
      - label: No pretrained weights
        config: r101_scratch.py
        reported: {MIoU: 0.887, precision: 0.803, recall: 0.923, specificity: 0.939,
                   accuracy: 0.936, F1: 0.859, AP11: 0.875, ms_per_image: 379.0}
      - label: COCO weights
        config: r101.py
        reported: {MIoU: 0.872, precision: 0.834, recall: 0.913, specificity: 0.945,
                   accuracy: 0.938, F1: 0.872, AP11: 0.867, ms_per_image: 382.9}
      - label: ImageNet weights
        config: r101_imagenet.py
        reported: {MIoU: 0.836, precision: 0.812, recall: 0.831, specificity: 0.949,
                   accuracy: 0.925, F1: 0.822, AP11: 0.800, ms_per_image: 413.7}

  - id: "5"
    caption: Image resizer
    columns: [MIoU, precision, recall, specificity, accuracy, F1, AP11, ms_per_image]
    rows:
      - label: No resizing
        config: r101_noresize.py
        reported: {MIoU: 0.872, precision: 0.853, recall: 0.884, specificity: 0.960,
                   accuracy: 0.944, F1: 0.868, AP11: 0.846, ms_per_image: 377.7}
      - label: Square
        config: r101.py
        reported: {MIoU: 0.876, precision: 0.869, recall: 0.863, specificity: 0.966,
                   accuracy: 0.945, F1: 0.866, AP11: 0.867, ms_per_image: 377.8}
      - label: Pad64
        config: r101_pad64.py
        reported: {MIoU: 0.870, precision: 0.842, recall: 0.901, specificity: 0.956,
                   accuracy: 0.945, F1: 0.870, AP11: 0.863, ms_per_image: 383.3}

  - id: "6"
    caption: Regions of interest
    columns: [MIoU, precision, recall, specificity, accuracy, F1, AP11, ms_per_image]
    rows:
      - label: 30 RoIs
        config: r101_roi30.py
        reported: {MIoU: 0.875, precision: 0.925, recall: 0.793, specificity: 0.982,
                   accuracy: 0.942, F1: 0.854, AP11: 0.758, ms_per_image: 378.2}
      - label: 100 RoIs
        config: r101_roi100.py
        reported: {MIoU: 0.871, precision: 0.842, recall: 0.891, specificity: 0.955,
                   accuracy: 0.942, F1: 0.866, AP11: 0.849, ms_per_image: 379.4}
      - label: 200 RoIs
        config: r101.py
        reported: {MIoU: 0.869, precision: 0.858, recall: 0.895, specificity: 0.960,
                   accuracy: 0.946, F1: 0.876, AP11: 0.854, ms_per_image: 378.1}
      - label: 300 RoIs
        config: r101_roi300.py
        reported: {MIoU: 0.872, precision: 0.857, recall: 0.872, specificity: 0.963,
                   accuracy: 0.944, F1: 0.864, AP11: 0.838, ms_per_image: 390.7}
      - label: 400 RoIs
        config: r101_roi400.py
        reported: {MIoU: 0.876, precision: 0.827, recall: 0.903, specificity: 0.950,
                   accuracy: 0.940, F1: 0.863, AP11: 0.865, ms_per_image: 382.0}
      - label: 500 RoIs
        config: r101_roi500.py
        reported: {MIoU: 0.870, precision: 0.828, recall: 0.907, specificity: 0.950,
                   accuracy: 0.941, F1: 0.866, AP11: 0.862, ms_per_image: 378.8}

# These are the figures that the paper reports, not ours. All are fractions.
version: 1
title: >-
  Research on Instance Segmentation Algorithm for Caged Chickens in Infrared Images
  Based on Improved Mask R-CNN
tables:
  - id: "2"
    caption: Augmentation
    columns: [bbox.AP, bbox.AP50, bbox.AP75, bbox.APM, bbox.APL, bbox.AR10, bbox.ARM, bbox.ARL,
              segm.AP, segm.AP50, segm.AP75, segm.APM, segm.APL, segm.AR10, segm.ARM, segm.ARL]
    rows:
      - label: Without augmentation
        config: acfpn_cbam_r101_noaug.py
        reported: {bbox.AP: 0.7866, bbox.AP50: 0.9132, bbox.AP75: 0.8661, bbox.APM: 0.7705,
                   bbox.APL: 0.7862, bbox.AR10: 0.8580, bbox.ARM: 0.7840, bbox.ARL: 0.8664,
                   segm.AP: 0.7394, segm.AP50: 0.9095, segm.AP75: 0.8564, segm.APM: 0.6517,
                   segm.APL: 0.7519, segm.AR10: 0.8041, segm.ARM: 0.7070, segm.ARL: 0.8167}
      - label: With augmentation
        config: acfpn_cbam_r101.py
        reported: {bbox.AP: 0.8731, bbox.AP50: 0.9511, bbox.AP75: 0.9231, bbox.APM: 0.8877,
                   bbox.APL: 0.8772, bbox.AR10: 0.9155, bbox.ARM: 0.8959, bbox.ARL: 0.9248,
                   segm.AP: 0.8078, segm.AP50: 0.9492, segm.AP75: 0.9176, segm.APM: 0.7774,
                   segm.APL: 0.8200, segm.AR10: 0.8520, segm.ARM: 0.8263, segm.ARL: 0.8626}

  # The paper does not say whether these refer to boxes or to masks. See the README.
  - id: "3"
    caption: Backbones
    columns: [segm.AP, segm.AP50, segm.AP75, segm.APM, segm.APL, segm.AR10, segm.ARM, segm.ARL]
    rows:
      - label: ResNet-50
        config: fpn_r50.py
        reported: {segm.AP: 0.4140, segm.AP50: 0.5935, segm.AP75: 0.4768, segm.APM: 0.4244,
                   segm.APL: 0.4491, segm.AR10: 0.7041, segm.ARM: 0.5770, segm.ARL: 0.6500}
      - label: DenseNet-121
        config: fpn_densenet121.py
        reported: {segm.AP: 0.2708, segm.AP50: 0.4746, segm.AP75: 0.2905, segm.APM: 0.2606,
                   segm.APL: 0.2914, segm.AR10: 0.5844, segm.ARM: 0.5661, segm.ARL: 0.6097}
      - label: MobileNet
        config: fpn_mobilenetv3.py
        reported: {segm.AP: 0.2498, segm.AP50: 0.4336, segm.AP75: 0.2679, segm.APM: 0.2144,
                   segm.APL: 0.2723, segm.AR10: 0.5833, segm.ARM: 0.4883, segm.ARL: 0.6098}
      - label: ConvNeXt
        config: fpn_convnext_t.py
        reported: {segm.AP: 0.3618, segm.AP50: 0.5867, segm.AP75: 0.4064, segm.APM: 0.3637,
                   segm.APL: 0.3883, segm.AR10: 0.6191, segm.ARM: 0.5637, segm.ARL: 0.6483}
      - label: ResNet-101
        config: fpn_r101.py
        reported: {segm.AP: 0.4224, segm.AP50: 0.5988, segm.AP75: 0.4777, segm.APM: 0.4273,
                   segm.APL: 0.4456, segm.AR10: 0.6684, segm.ARM: 0.6223, segm.ARL: 0.6915}

  # Curves of AP against epoch. The text gives no figures for them.
  - id: "figure9"
    caption: Necks
    columns: [segm.AP, bbox.AP]
    rows:
      - label: FPN
        config: fpn_r101.py
        reported: {}
      - label: U-FPN
        config: ufpn_r101.py
        reported: {}
      - label: AC-FPN
        config: acfpn_r101.py
        reported: {}

  - id: "4"
    caption: Ablation
    columns: [segm.AP, segm.AP50, segm.AP75, segm.APM, segm.APL, segm.AR10, segm.ARM, segm.ARL]
    rows:
      - label: Mask R-CNN
        config: fpn_r101.py
        reported: {segm.AP: 0.4232, segm.AP50: 0.6052, segm.AP75: 0.4787, segm.APM: 0.4008,
                   segm.APL: 0.4506, segm.AR10: 0.6754, segm.ARM: 0.6086, segm.ARL: 0.7026}
      - label: With CBAM
        config: fpn_cbam_r101.py
        reported: {segm.AP: 0.4243, segm.AP50: 0.6014, segm.AP75: 0.4841, segm.APM: 0.4132,
                   segm.APL: 0.4522, segm.AR10: 0.6711, segm.ARM: 0.6084, segm.ARL: 0.6976}
      - label: With AC-FPN
        config: acfpn_r101.py
        reported: {segm.AP: 0.4303, segm.AP50: 0.6062, segm.AP75: 0.4850, segm.APM: 0.4683,
                   segm.APL: 0.4541, segm.AR10: 0.6804, segm.ARM: 0.6657, segm.ARL: 0.7029}
      - label: With CBAM and AC-FPN
        config: acfpn_cbam_r101.py
        reported: {segm.AP: 0.7694, segm.AP50: 0.9331, segm.AP75: 0.8897, segm.APM: 0.6861,
                   segm.APL: 0.7818, segm.AR10: 0.8151, segm.ARM: 0.7226, segm.ARL: 0.8269}

  # The paper prints YOLACT's figures as percentages.
  - id: "5"
    caption: Other models
    columns: [bbox.AP, bbox.AP50, segm.AP, segm.AP50]
    rows:
      - label: YOLOv8
        config: null
        reported: {bbox.AP: 0.4962, bbox.AP50: 0.6295, segm.AP: 0.4627, segm.AP50: 0.6275}
      - label: YOLOv9
        config: null
        reported: {bbox.AP: 0.4893, bbox.AP50: 0.6204, segm.AP: 0.4581, segm.AP50: 0.6231}
      - label: YOLO11
        config: null
        reported: {bbox.AP: 0.4832, bbox.AP50: 0.6078, segm.AP: 0.4500, segm.AP50: 0.6047}
      - label: YOLOv12
        config: null
        reported: {bbox.AP: 0.5135, bbox.AP50: 0.6488, segm.AP: 0.4800, segm.AP50: 0.6457}
      - label: YOLACT
        config: yolact_r101.py
        reported: {bbox.AP: 0.2096, bbox.AP50: 0.4985, segm.AP: 0.2889, segm.AP50: 0.5043}
      - label: Mask R-CNN
        config: fpn_r101.py
        reported: {bbox.AP: 0.4384, bbox.AP50: 0.6150, segm.AP: 0.4232, segm.AP50: 0.6052}
      - label: With CBAM and AC-FPN
        config: acfpn_cbam_r101.py
        reported: {bbox.AP: 0.8246, bbox.AP50: 0.9362, segm.AP: 0.7690, segm.AP50: 0.9331}

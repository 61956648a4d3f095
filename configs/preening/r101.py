"""The default, a row of Tables 3 to 6: ResNet-101, COCO weights, heads only, square resize, 200 RoIs."""

_base_ = "../_base_/preening.py"

model = dict(
    backbone=dict(
        depth=101, frozen_stages=4, init_cfg=dict(type="Pretrained", checkpoint="torchvision://resnet101")
    )
)
load_from = (
    "https://download.openmmlab.com/mmdetection/v2.0/mask_rcnn/mask_rcnn_r101_fpn_mstrain-poly_3x_coco/"
    "mask_rcnn_r101_fpn_mstrain-poly_3x_coco_20210524_200244-5675c317.pth"
)

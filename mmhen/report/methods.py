"""The methods section of a report: a paragraph for a paper, and the works that it cites."""

import re
from collections.abc import Sequence

from mmhen.report.tables import Section

_REFERENCES = (
    "Altmann, J. (1974). Observational study of behavior: sampling methods. Behaviour 49, 227–267.",
    "Angelopoulos, A. N., Duchi, J. C. and Zrnic, T. (2023). PPI++: efficient prediction-powered inference. "
    "arXiv:2311.01453.",
    "Benjamini, Y. and Hochberg, Y. (1995). Controlling the false discovery rate: a practical and powerful "
    "approach to multiple testing. Journal of the Royal Statistical Society, Series B 57, 289–300.",
    "Bolya, D., Zhou, C., Xiao, F. and Lee, Y. J. (2019). YOLACT: real-time instance segmentation. "
    "International Conference on Computer Vision. arXiv:1904.02689.",
    "Chen, K., Wang, J., Pang, J. et al. (2019). MMDetection: Open MMLab detection toolbox and benchmark. "
    "arXiv:1906.07155.",
    "He, K., Gkioxari, G., Dollár, P. and Girshick, R. (2017). Mask R-CNN. International Conference on "
    "Computer Vision. arXiv:1703.06870.",
    "Howard, A., Sandler, M., Chu, G. et al. (2019). Searching for MobileNetV3. International Conference on "
    "Computer Vision. arXiv:1905.02244.",
    "Kaplan, E. L. and Meier, P. (1958). Nonparametric estimation from incomplete observations. Journal of "
    "the American Statistical Association 53, 457–481.",
    "Lazarus, E., Lewis, D. J., Stock, J. H. and Watson, M. W. (2018). HAR inference: recommendations for "
    "practice. Journal of Business & Economic Statistics 36, 541–559.",
    "Lin, L. I. (1989). A concordance correlation coefficient to evaluate reproducibility. Biometrics 45, "
    "255–268.",
    "Lin, T.-Y., Maire, M., Belongie, S. et al. (2014). Microsoft COCO: common objects in context. European "
    "Conference on Computer Vision. arXiv:1405.0312.",
    "Oquab, M., Darcet, T., Moutakanni, T. et al. (2024). DINOv2: learning robust visual features without "
    "supervision. Transactions on Machine Learning Research. arXiv:2304.07193.",
    "Qin, D., Leichner, C., Delakis, M. et al. (2024). MobileNetV4: universal models for the mobile "
    "ecosystem. European Conference on Computer Vision. arXiv:2404.10518.",
    "Ravi, N., Gabeur, V., Hu, Y.-T. et al. (2024). SAM 2: segment anything in images and videos. "
    "arXiv:2408.00714.",
    "Satterthwaite, F. E. (1946). An approximate distribution of estimates of variance components. "
    "Biometrics Bulletin 2, 110–114.",
    "Welch, B. L. (1947). The generalization of “Student's” problem when several different population "
    "variances are involved. Biometrika 34, 28–35.",
)


def methods_section(paragraphs: Sequence[Sequence[str]], missing: Sequence[str]) -> Section:
    """Each paragraph is a list of sentences. `missing` names what only the author can add."""
    text = [" ".join(sentences) for sentences in paragraphs if sentences]
    notes = references_in(" ".join(text))
    if missing:
        notes.append(
            f"Before you publish this text, add these details, which mmhen cannot know: {'; '.join(missing)}."
        )
    return Section("Methods", text=text, notes=notes)


def references_in(text: str) -> list[str]:
    """Those that are cited by their first author and their year."""
    found = []
    for reference in _REFERENCES:
        author = reference.partition(",")[0]
        year = reference.partition(" (")[2][:4]
        if re.search(rf"\b{author}(?:'s| et al\.|(?:(?:,| and) [A-Z]\w+)*),? \(?{year}\b", text):
            found.append(reference)
    return found

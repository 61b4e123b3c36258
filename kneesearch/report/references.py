"""The works that a methods text may cite, by the words that cite them."""

REFERENCES = {
    "Akiba et al., 2019": "Akiba T, Sano S, Yanase T, Ohta T, Koyama M. Optuna: a next-generation hyperparameter "
    "optimization framework. Proceedings of KDD, 2019.",
    "Bergstra et al., 2011": "Bergstra J, Bardenet R, Bengio Y, Kégl B. Algorithms for hyper-parameter optimization. "
    "Advances in Neural Information Processing Systems 24, 2011.",
    "Breiman, 2001": "Breiman L. Random forests. Machine Learning 2001;45(1):5-32.",
    "Cho et al., 2014": "Cho K, van Merriënboer B, Gulcehre C, et al. Learning phrase representations using RNN "
    "encoder-decoder for statistical machine translation. Proceedings of EMNLP, 2014.",
    "Cohen, 1968": "Cohen J. Weighted kappa: nominal scale agreement with provision for scaled disagreement or partial "
    "credit. Psychological Bulletin 1968;70(4):213-220.",
    "Guo et al., 2017": "Guo C, Pleiss G, Sun Y, Weinberger KQ. On calibration of modern neural networks. Proceedings "
    "of ICML, 2017.",
    "Hillis, 2007": "Hillis SL. A comparison of denominator degrees of freedom methods for multiple observer ROC "
    "analysis. Statistics in Medicine 2007;26(3):596-619.",
    "Hochreiter and Schmidhuber, 1997": "Hochreiter S, Schmidhuber J. Long short-term memory. Neural Computation "
    "1997;9(8):1735-1780.",
    "Holm, 1979": "Holm S. A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics "
    "1979;6(2):65-70.",
    "Hu et al., 2018": "Hu J, Shen L, Sun G. Squeeze-and-excitation networks. Proceedings of CVPR, 2018.",
    "Huang et al., 2012": "Huang GB, Zhou H, Ding X, Zhang R. Extreme learning machine for regression and multiclass "
    "classification. IEEE Transactions on Systems, Man, and Cybernetics, Part B 2012;42(2):513-529.",
    "Jamieson and Talwalkar, 2016": "Jamieson K, Talwalkar A. Non-stochastic best arm identification and "
    "hyperparameter optimization. Proceedings of AISTATS, 2016.",
    "Kingma and Ba, 2015": "Kingma DP, Ba J. Adam: a method for stochastic optimization. Proceedings of ICLR, 2015.",
    "Li et al., 2020": "Li L, Jamieson K, Rostamizadeh A, et al. A system for massively parallel hyperparameter "
    "tuning. Proceedings of MLSys, 2020.",
    "Liaw et al., 2018": "Liaw R, Liang E, Nishihara R, Moritz P, Gonzalez JE, Stoica I. Tune: a research platform for "
    "distributed model selection and training. arXiv:1807.05118, 2018.",
    "Liu et al., 2021": "Liu Z, Lin Y, Cao Y, et al. Swin Transformer: hierarchical vision transformer using shifted "
    "windows. Proceedings of ICCV, 2021.",
    "Loshchilov and Hutter, 2019": "Loshchilov I, Hutter F. Decoupled weight decay regularization. Proceedings of "
    "ICLR, 2019.",
    "Menon et al., 2021": "Menon AK, Jayasumana S, Rawat AS, Jain H, Veit A, Kumar S. Long-tail learning via logit "
    "adjustment. Proceedings of ICLR, 2021.",
    "Nadeau and Bengio, 2003": "Nadeau C, Bengio Y. Inference for the generalization error. Machine Learning "
    "2003;52(3):239-281.",
    "Obuchowski and Rockette, 1995": "Obuchowski NA, Rockette HE. Hypothesis testing of diagnostic accuracy for "
    "multiple readers and multiple tests: an ANOVA approach with dependent observations. Communications in "
    "Statistics: Simulation and Computation 1995;24(2):285-308.",
    "Philipsen et al., 2015": "Philipsen RHHM, Maduskar P, Hogeweg L, et al. Localized energy-based normalization of "
    "medical images: application to chest radiography. IEEE Transactions on Medical Imaging 2015;34(9):1965-1975.",
    "Paszke et al., 2019": "Paszke A, Gross S, Massa F, et al. PyTorch: an imperative style, high-performance deep "
    "learning library. Advances in Neural Information Processing Systems 32, 2019.",
    "Schuirmann, 1987": "Schuirmann DJ. A comparison of the two one-sided tests procedure and the power approach for "
    "assessing the equivalence of average bioavailability. Journal of Pharmacokinetics and Biopharmaceutics "
    "1987;15(6):657-680.",
    "Selvaraju et al., 2017": "Selvaraju RR, Cogswell M, Das A, Vedantam R, Parikh D, Batra D. Grad-CAM: visual "
    "explanations from deep networks via gradient-based localization. Proceedings of ICCV, 2017.",
    "Sobol, 1967": "Sobol IM. On the distribution of points in a cube and the approximate evaluation of integrals. "
    "USSR Computational Mathematics and Mathematical Physics 1967;7(4):86-112.",
    "Vaswani et al., 2017": "Vaswani A, Shazeer N, Parmar N, et al. Attention is all you need. Advances in Neural "
    "Information Processing Systems 30, 2017.",
    "Wightman, 2019": "Wightman R. PyTorch Image Models (timm). Software, 2019.",
    "Woo et al., 2018": "Woo S, Park J, Lee JY, Kweon IS. CBAM: convolutional block attention module. Proceedings of "
    "ECCV, 2018.",
    "Youden, 1950": "Youden WJ. Index for rating diagnostic tests. Cancer 1950;3(1):32-35.",
}


def cited_in(text: str) -> list[str]:
    return [reference for citation, reference in REFERENCES.items() if citation in text]

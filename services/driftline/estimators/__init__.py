"""`Model` as an estimator of scikit-learn or River. Each library is an extra."""

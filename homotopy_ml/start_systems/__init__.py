"""Start systems: total degree, multihomogeneous and polyhedral."""

"""The names and parameters of the family functions are catalogue names, so renaming one breaks users' commands."""

import pytest

from homotopy_ml import InputError, catalogue
from homotopy_ml.catalogue.names import list_family_options

# From docs/catalogue.md.
DOCUMENTED_USAGES = """
    twisted-cubic binomial:n binomial-mixture:coins,n multinomial-mixture:dice,sides,n independence:m,n rank:m,n,r
    symmetric-rank:n,r tensor-rank:levels,r marginal-independence:facets... missing-table:m,n
    phylogenetic:substitution,leaves,splits... complete-intersection:n,degrees... fermat:n,degree grassmannian:k,n
    squared-grassmannian:k,n determinantal-process:n hardy-weinberg random-censoring cubic-curve diana-dice flip-again
    sharp-curve hierarchical:levels,facets... segre:levels... veronese:dimension,degree scroll:lengths...
    hypersimplex:k,n beta-blockmodel:blocks... chy:n cegm:k,n generic-polynomials:unknowns,degrees...
    hyperplanes:unknowns,n linear-covariance:n,dimension linear-concentration:n,dimension toeplitz:n
    catalecticant:variables,degree brownian-tree:leaves,clades... correlation:n equicorrelation:n
    factor-analysis:n,factors gaussian-graph:cliques... gaussian-cycle:n gaussian-wheel:n gaussian-bipartite:m,n
    covariance-graph:cliques... coloured-graph:colours... mixed-graph:edges... frets concentration-net behrens-fisher:p
    one-way-layout:sizes... two-way-layout:rows,columns,repeats missing-normal ed-intersection:n,degrees... ed-hurwitz:n
    ed-marginal-independence:facets... ed-rank:m,n,r ed-tensor:sizes... ed-multiview:cameras ed-cayley-menger:n
    ed-phylogenetic:substitution,leaves,splits... ed-circle ed-ellipse ed-parabola ed-cardioid ed-sextic
    ed-circular-cone ed-cayley-cubic ed-twisted-cubic ed-nodal-cubic ed-whitney-umbrella
"""
DOCUMENTED_FAMILIES_BY_OPTION = {
    "implicit": "twisted-cubic binomial binomial-mixture independence rank symmetric-rank",
    "cone": "ed-intersection ed-hurwitz ed-marginal-independence",
    "reml": "one-way-layout",
    "interaction": "two-way-layout",
    "draw": (
        "complete-intersection generic-polynomials hyperplanes linear-covariance linear-concentration "
        "one-way-layout ed-intersection ed-multiview"
    ),
}


def test_families_and_argument_names_are_the_documented_ones():
    assert {catalogue.usage(family) for family in catalogue.FAMILIES} == set(DOCUMENTED_USAGES.split())


def test_options_are_the_documented_ones():
    families_by_option = {}
    for family in catalogue.FAMILIES:
        for option in list_family_options(family):
            families_by_option.setdefault(option, set()).add(family)
    expected = {option: set(families.split()) for option, families in DOCUMENTED_FAMILIES_BY_OPTION.items()}
    assert families_by_option == expected


def test_the_usage_of_an_unknown_family_is_an_input_error():
    with pytest.raises(InputError, match="Did you mean 'rank'"):
        catalogue.usage("rankk")

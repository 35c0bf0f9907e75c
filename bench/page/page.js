// Draws the document that the page carries. Its words only ever become text nodes.
'use strict';

// The last is for lines of reference.
const kColours = [
  '#2563c9', '#e07b00', '#1a9160', '#cf3339', '#8452c7', '#8c5a3c', '#d6509f', '#0f9bb0', '#96950f',
  '#33415c', '#9aa3ad'
];

function add(parent, tag, text = '', className = '') {
  return parent.appendChild(
      Object.assign(document.createElement(tag), {textContent: text, className}));
}

function numberText(value) {
  return value.toLocaleString('en', {maximumSignificantDigits: Math.abs(value) < 1000 ? 3 : 9});
}

function timeText(microseconds) {
  const [unit, size] =
      [['s', 1e6], ['ms', 1e3]].find(([, least]) => microseconds >= least) ?? ['µs', 1];
  return `${numberText(microseconds / size)} ${unit}`;
}

function percentileText(nines) {
  return `p${Number((100 - 100 * 10 ** -nines).toFixed(Math.ceil(nines)))}`;
}

const kScales = {
  linear: {type: 'linear', text: value => numberText(Number(value.toPrecision(6)))},
  logarithmic: {type: 'logarithmic', text: numberText},
  microseconds: {type: 'logarithmic', text: timeText},
  nines: {type: 'linear', text: percentileText, stepSize: 1},
};

function axisOptions(axis, beginAtZero) {
  const {type, text, stepSize} = kScales[axis.scale];
  const isRound = value => /^[125]e/.test(Number(value.toPrecision(6)).toExponential());
  return {
    type,
    beginAtZero: beginAtZero && type === 'linear',
    title: {display: true, text: axis.title},
    grid: {color: '#edf0f3'},
    ticks: {stepSize, callback: value => type === 'linear' || isRound(value) ? text(value) : null},
  };
}

function dataset(series, isLogarithmic) {
  const colour = kColours[series.colour];
  return {
    label: series.label,
    data: series.points.filter(point => point.y > 0 || !isLogarithmic),
    showLine: series.style !== 'dots',
    pointRadius: ['dots', 'joinedDots'].includes(series.style) ? 4 : 0,
    borderDash: series.style === 'dashes' ? [6, 4] : [],
    borderWidth: 1.6,
    borderColor: colour,
    backgroundColor: series.style === 'dashes' ? 'transparent' : colour,
  };
}

const kDrawers = {
  notes(section, {lines}) { lines.forEach(line => add(section, 'p', line)); },

  table(section, {rows, labels, endsInWords}) {
    const table = add(section, 'table');
    rows.forEach((cells, rowNumber) => {
      const row = add(table, 'tr');
      cells.forEach((cell, column) => {
        const isWords = column < labels || (endsInWords && column === cells.length - 1);
        add(row, rowNumber === 0 ? 'th' : 'td', cell, isWords ? 'words' : '');
      });
    });
  },

  heatMap(section, map) {
    const table = add(section, 'table');
    const top = add(table, 'tr');
    add(top, 'th');
    add(top, 'th', `${map.column_key} (darker is better)`, 'words').colSpan = map.columns.length;
    const header = add(table, 'tr');
    [map.row_key, ...map.columns].forEach(text => add(header, 'th', text));
    map.cells.forEach((cells, rowNumber) => {
      const row = add(table, 'tr');
      add(row, 'th', map.rows[rowNumber]);
      for (const {text, heat} of cells) {
        const {style} = add(row, 'td', text);
        style.background = heat === null ? '#f8f9fa' : `hsl(215 68% ${95 - 60 * heat}%)`;
        style.color = heat > 0.6 ? 'white' : '';
      }
    });
  },

  chart(section, {title, x, y, series}) {
    const canvas = add(add(section, 'div'), 'canvas', title);
    const isLogarithmic = kScales[y.scale].type === 'logarithmic';
    const label = ({dataset: {label: name}, raw}) =>
        `${name}: ${kScales[x.scale].text(raw.x)}, ${kScales[y.scale].text(raw.y)} ${raw.note}`;
    return () => new Chart(canvas, {
             type: 'scatter',
             data: {
               datasets: series.filter(each => each.points.length > 0)
                             .map(each => dataset(each, isLogarithmic)),
             },
             options: {
               animation: false,
               maintainAspectRatio: false,
               interaction: {mode: 'nearest', intersect: false},
               scales: {x: axisOptions(x, false), y: axisOptions(y, true)},
               plugins: {legend: {labels: {boxWidth: 14}}, tooltip: {callbacks: {label}}},
             },
           });
  },
};

const content = JSON.parse(document.getElementById('document').textContent);
const main = document.querySelector('main');
document.title = add(main, 'h1', content.title).textContent;

// A chart takes its size from the layout, so it is started once every block is in place.
const starters = content.blocks.map(block => {
  const section = add(main, 'section', '', block.kind);
  if (block.title) {
    add(section, 'h2', block.title);
  }
  return kDrawers[block.kind](section, block);
});
starters.forEach(start => start?.());

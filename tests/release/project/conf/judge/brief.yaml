type: function
function: checks:is_brief
